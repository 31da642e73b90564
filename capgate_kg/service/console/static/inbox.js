// The held calls. Unless the reader asks, the list only grows at its end, so nothing moves.

import { announce, fill, h, link, pause } from "./dom.js";
import { capital, counted } from "./format.js";
import { HeldCard } from "./held-card.js";
import { button, debounced, empty, field, form, heading, input, loader } from "./parts.js";
import { PRINCIPALS, suggestions, TOOLS } from "./suggestions.js";
import { answerTogether } from "./together.js";

const PAGE = 50;
const MAX_PAGE = 1000;
const OPEN_AT_FIRST = 3; // Up to this many calls need no list.
const WAIT_SECONDS = 20;
const PAUSE_MS = 3000;

export function inboxPage(api, me, showCount) {
  const cards = new Map();
  const drafts = new Map();
  let filters = {},
    room = PAGE,
    turn = 0,
    total = null, // Of the calls that pass the filters, once it is known.
    newest = Infinity, // The number of the last of them, if it has been fetched.
    alone = null; // The card of the call that the address names.

  const controls = {
    q: input("q", { type: "search", maxlength: 500, placeholder: "Any value, agent or id" }),
    agent: input("agent"),
    capability: input("capability"),
    show: h(
      "select",
      h("option", { value: "" }, "Waiting"),
      h("option", { value: "approved" }, "Approved, not yet run"),
    ),
  };
  const onlyMine = h("input", { type: "checkbox" });
  const state = h("p.connection", { role: "status" });
  const tally = h("p.tally.muted");
  const all = h("input", { type: "checkbox", onchange: selectAll });
  const together = button("", () => answerTogether(element, selected(), answered), ".primary");
  const clear = button("Clear answered", clearAnswered, ".quiet");
  const list = h("div.calls");
  const nothing = h("div");
  const more = button("", showMore, ".wide");
  more.hidden = true;
  const fold = h(
    "details.narrowing",
    h("summary", "Filters"),
    h(
      "div.fields",
      field("Agent", controls.agent),
      field("Capability", controls.capability),
      field("Show", controls.show),
    ),
  );
  const search = form(
    ".search",
    applyFilters,
    h("div.toolbar", field("Search", controls.q), h("label.check", onlyMine, "Only mine")),
    fold,
    suggestions(api, controls.agent, PRINCIPALS),
    suggestions(api, controls.capability, TOOLS),
  );
  search.addEventListener("input", debounced(applyFilters));
  const tools = h(
    "div.list-tools",
    h("label.tick", all, h("span.unseen", "Select all shown")),
    tally,
    together,
    clear,
  );
  const many = h("div", search, h("div.card.listing", tools, list), nothing, more);
  const one = h("div.stack");
  const loadOne = loader(one);
  const element = h(
    "div.page.inbox",
    heading("Inbox", "Calls that need a person, oldest first.", state),
    many,
    one,
  );

  const selected = () => [...cards.values()].filter((card) => card.tick.checked);
  const newCard = (request) => new HeldCard(api, me, request, drafts, refreshTools);

  function selectAll() {
    for (const { tick } of cards.values()) tick.checked = all.checked && !tick.disabled;
    refreshTools();
  }

  function answered(words) {
    refreshTools();
    fill(tally, words);
  }

  function refreshTools() {
    const count = selected().length;
    const offered = [...cards.values()].filter((card) => !card.tick.disabled).length;
    all.checked = count > 0 && count === offered;
    all.indeterminate = count > 0 && count < offered;
    fill(together, `Answer ${count}…`).hidden = !count;
    clear.hidden =
      count > 0 ||
      [...cards.values()].every(
        (card) => card.request.status === (filters.show || "held") || card.request.can_withdraw,
      );
    tools.parentNode.hidden = !cards.size;
  }

  function clearAnswered() {
    for (const [id, { request, element }] of cards) {
      if (request.status === (filters.show || "held") || request.can_withdraw) continue;
      element.remove();
      cards.delete(id);
    }
    element.querySelector("h1").focus({ preventScroll: true });
    refresh();
  }

  async function showMore() {
    const shown = cards.size;
    room = shown + PAGE;
    await refresh();
    list.children[shown]?.focus();
  }

  function applyFilters() {
    const typed = Object.entries(controls).map(([key, { value }]) => [key, value.trim()]);
    const wanted = { ...Object.fromEntries(typed), mine: onlyMine.checked ? "yes" : "" };
    if (!element.hidden && !many.hidden) history.replaceState(null, "", link("inbox", wanted));
    filterBy(wanted);
  }

  function filterBy(wanted) {
    if (link("inbox", wanted) === link("inbox", filters)) return;
    [filters, room, total] = [wanted, PAGE, null];
    list.ariaBusy = "true";
    refresh();
  }

  async function fetchAll(query) {
    const requests = [];
    let page;
    do {
      const limit = Math.min(room - requests.length, MAX_PAGE);
      page = await api.get("/v1/requests", { ...query, limit, after: page?.next });
      requests.push(...page.requests);
    } while (page.next && requests.length < room);
    return { ...page, requests };
  }

  async function read() {
    const [mine, askedAt] = [++turn, performance.now()];
    const { show: status, mine: isMine, ...query } = filters;
    const [page, own] = await Promise.all([
      fetchAll({ ...query, status, approver: isMine ? me.name : null }),
      // One's own unused approvals stay in sight, so that they can be taken back.
      !status && fetchAll({ ...query, status: "approved", approver: me.name }),
    ]);
    if (api.closed || mine !== turn) return;
    take(page, own ? own.requests : [], askedAt);
    alone?.listed(undefined, askedAt);
  }

  function take(page, approved, askedAt) {
    const byId = new Map([...page.requests, ...approved].map((request) => [request.id, request]));
    if (total === null) cards.clear();
    if (total === null) fill(list, null).ariaBusy = null;
    const later = page.requests.filter(({ id }) => parseInt(id) > newest).length;
    const arrivals = Math.max(later, page.total - total);
    if (total !== null && arrivals > 0) announce(`${counted(arrivals, "new call")} held.`);
    total = page.total;
    newest = page.next ? Infinity : parseInt(page.requests.at(-1)?.id ?? 0);
    for (const [id, card] of cards) card.listed(byId.get(id), askedAt);
    const unseen = (requests) => requests.filter(({ id }) => !cards.has(id));
    const fresh = [
      ...unseen(page.requests).slice(0, Math.max(0, room - cards.size)),
      ...unseen(approved),
    ];
    const areFew = cards.size + fresh.length <= OPEN_AT_FIRST;
    for (const request of fresh.sort((a, b) => parseInt(a.id) - parseInt(b.id))) {
      const card = cards.set(request.id, newCard(request)).get(request.id);
      list.append(card.element);
      if (areFew) card.setOpen(true);
    }
    const left = total - page.requests.length + unseen(page.requests).length;
    // The service counts the calls without asking who can answer each.
    more.hidden = !page.next && !unseen(page.requests).length;
    fill(more, filters.mine ? "Show more" : `Show more (${counted(left, "call")} left)`);
    const count = filters.mine
      ? `${page.requests.length}${page.next ? "+" : ""}`
      : total.toLocaleString("en");
    fill(tally, `${count} ${filters.show ? "approved" : "waiting"}`);
    const isFiltered = filters.q || filters.agent || filters.capability || filters.show;
    const words = isFiltered
      ? ["No call matches", "A search finds the calls that have all of its words."]
      : [
          `Nothing is waiting${filters.mine ? " for you" : ""}`,
          "A call appears here as soon as it is held.",
        ];
    fill(nothing, !cards.size && empty(...words));
    refreshTools();
    if (!isFiltered) showCount(page.requests.filter((request) => request.can_approve).length);
  }

  function showState(tone, words) {
    if (state.textContent === words) return;
    state.dataset.tone = tone;
    fill(state, words).title = words;
  }

  function showTrouble(error) {
    showState("bad", error.status ? capital(error.message) : "Offline, retrying");
  }

  const refresh = () => read().catch(showTrouble);

  async function follow(status) {
    let version;
    while (!api.closed) {
      // A browser has few connections to one host, and tabs out of sight must not hold them all.
      const wait = document.hidden || status !== "held" ? 0 : WAIT_SECONDS;
      try {
        const known = version;
        ({ version } = await api.get("/v1/requests", { status, version, wait, limit: 1 }));
        if (wait || version !== known) await read(); // Budgets can change with no new version.
        if (status === "held") showState("good", "Live");
      } catch (error) {
        version = undefined;
        showTrouble(error);
      }
      await pause(wait && version ? 250 : PAUSE_MS);
    }
  }

  function show(parameters, id) {
    [many.hidden, one.hidden, alone] = [Boolean(id), !id, null];
    const back = h("a", { href: link("inbox", filters) }, "← All calls");
    if (id)
      return loadOne(async (isLatest) => {
        fill(one, null);
        const card = newCard(await api.get(`/v1/requests/${encodeURIComponent(id)}`));
        if (isLatest()) (alone = card).setOpen(true);
        return [back, h("div.card.calls.alone", card.element)];
      });
    loadOne(() => null);
    for (const [key, control] of Object.entries(controls)) control.value = parameters[key] ?? "";
    onlyMine.checked = Boolean(parameters.mine);
    if (parameters.agent || parameters.capability || parameters.show) fold.open = true;
    applyFilters();
    if (total !== null) refresh();
  }

  /** A suspension voids an approval without changing any list. */
  function onTick() {
    for (const card of alone ? [alone] : cards.values())
      if (card.isOpen && card.request.status === "approved") card.listed(undefined, Infinity);
  }

  refreshTools();
  follow("held");
  follow("approved");
  return { element, show, onTick };
}
