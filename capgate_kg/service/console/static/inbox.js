// The held calls. Unless the reader asks, the list only grows at its end, so no button moves.

import { announce, fill, h } from "./dom.js";
import { capital, counted } from "./format.js";
import { HeldCard } from "./held-card.js";
import { button, empty, heading } from "./parts.js";

const PAGE = 50;
const WAIT_SECONDS = 20;
const PAUSE_MS = 3000;

export function inboxPage(api, showCount) {
  const cards = new Map();
  let waiting = null, // The oldest of the calls that wait,
    unread = 0, // and how many follow them.
    turn = 0,
    room = PAGE;

  const list = h("div.stack");
  const foot = h("div.foot");
  const state = h("p.connection", { role: "status" });
  const onlyMine = h("input", { type: "checkbox", onchange: rearrange });
  const clear = button("Clear answered", () => {
    for (const [id, card] of cards) if (!card.isHeld) cards.delete(id);
    rearrange();
    element.querySelector("h1").focus();
  });
  clear.disabled = true;
  const element = h(
    "div.page.narrow",
    heading("Inbox", "Calls that need a person, oldest first."),
    h("div.toolbar", state, h("label.check", onlyMine, "Only mine"), clear),
    list,
    foot,
  );

  const isWanted = (request) => request.can_approve || !onlyMine.checked;

  function rearrange() {
    for (const [id, card] of cards) if (card.isHeld && !isWanted(card.request)) cards.delete(id);
    fill(
      list,
      [...cards.values()].map((card) => card.element),
    );
    extend();
    if (unread) refill();
  }

  /** Add the calls that have no card yet, as far as there is room. */
  function extend() {
    if (waiting === null) return;
    const unseen = waiting.filter((request) => isWanted(request) && !cards.has(request.id));
    for (const request of unseen.splice(0, Math.max(0, room - list.children.length))) {
      cards.set(request.id, new HeldCard(api, request, refreshTools));
      list.append(cards.get(request.id).element);
    }
    more.hidden = !unseen.length && !unread;
    fill(more, `Show more (${counted(unseen.length + unread, "call")} left)`);
    const title = waiting.length ? "Nothing is waiting for you" : "Nothing is waiting";
    fill(
      nothing,
      !list.children.length && empty(title, "A call appears here as soon as it is held."),
    );
    refreshTools();
  }

  const nothing = h("div");
  const more = button("", async () => {
    const shown = list.children.length;
    room = shown + PAGE;
    extend();
    if (unread) await refill();
    list.children[shown]?.focus();
  });
  more.hidden = true;
  fill(foot, [nothing, more]);

  function refreshTools() {
    clear.disabled = [...cards.values()].every((card) => card.isHeld);
  }

  /** Read pages, from a first one, until there are enough calls to fill the room. */
  async function read(page) {
    const mine = ++turn;
    const requests = [...page.requests];
    while (page.next && requests.filter(isWanted).length < room) {
      page = await api.get("/v1/requests", { after: page.next });
      requests.push(...page.requests);
    }
    if (api.closed || mine !== turn) return;
    take(requests, page.next ? Math.max(page.total - requests.length, 1) : 0);
  }

  async function refill() {
    try {
      await read(await api.get("/v1/requests"));
    } catch (error) {
      showTrouble(error);
    }
  }

  function take(requests, following) {
    const known = new Set(waiting?.map((request) => request.id));
    const fresh = requests.filter((request) => !known.has(request.id)).length + following - unread;
    if (waiting && fresh > 0) announce(`${counted(fresh, "new call")} held.`);
    unread = following;
    waiting = requests;
    const byId = new Map(requests.map((request) => [request.id, request]));
    for (const [id, card] of cards) card.listed(byId.get(id));
    extend();
    showCount(requests.filter((request) => request.can_approve).length);
  }

  function showState(tone, words) {
    if (state.textContent === words) return;
    state.dataset.tone = tone;
    fill(state, words).title = words;
  }

  function showTrouble(error) {
    showState("bad", error.status ? capital(error.message) : "Offline, retrying");
  }

  async function follow() {
    let version;
    while (!api.closed) {
      // A browser has few connections to one host, and tabs out of sight must not hold them all.
      const wait = document.hidden ? 0 : WAIT_SECONDS;
      try {
        const answer = await api.get("/v1/requests", { version, wait });
        if (api.closed) return;
        version = answer.version;
        await read(answer);
        showState("good", "Live");
      } catch (error) {
        version = undefined;
        showTrouble(error);
      }
      if (!wait || !version) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  }

  follow();
  return { element };
}
