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
  let waiting = null,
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
  }

  /** Add the calls that have no card yet, as far as there is room. */
  function extend() {
    if (waiting === null) return;
    const unseen = waiting.filter((request) => isWanted(request) && !cards.has(request.id));
    for (const request of unseen.splice(0, Math.max(0, room - list.children.length))) {
      cards.set(request.id, new HeldCard(api, request, refreshTools));
      list.append(cards.get(request.id).element);
    }
    more.hidden = !unseen.length;
    fill(more, `Show more (${counted(unseen.length, "call")} left)`);
    const title = waiting.length ? "Nothing is waiting for you" : "Nothing is waiting";
    fill(
      nothing,
      !list.children.length && empty(title, "A call appears here as soon as it is held."),
    );
    refreshTools();
  }

  const nothing = h("div");
  const more = button("", () => {
    const shown = list.children.length;
    room = shown + PAGE;
    extend();
    list.children[shown].focus();
  });
  more.hidden = true;
  fill(foot, [nothing, more]);

  function refreshTools() {
    clear.disabled = [...cards.values()].every((card) => card.isHeld);
  }

  function take(requests) {
    const known = new Set(waiting?.map((request) => request.id));
    const fresh = requests.filter((request) => !known.has(request.id));
    if (waiting && fresh.length) announce(`${counted(fresh.length, "new call")} held.`);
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

  async function follow() {
    let version;
    while (!api.closed) {
      // A browser has few connections to one host, and tabs out of sight must not hold them all.
      const wait = document.hidden ? 0 : WAIT_SECONDS;
      try {
        const answer = await api.get("/v1/requests", { version, wait });
        if (api.closed) return;
        version = answer.version;
        take(answer.requests);
        showState("good", "Live");
      } catch (error) {
        version = undefined;
        showState("bad", error.status ? capital(error.message) : "Offline, retrying");
      }
      if (!wait || !version) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  }

  follow();
  return { element };
}
