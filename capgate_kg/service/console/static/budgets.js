// A meter for each pot of each budget, fullest first.

import { fill, h } from "./dom.js";
import { amount, capital, counted, fromNow, moment, sum } from "./format.js";
import { badge, button, debounced, empty, field, heading, input, loader, someOf } from "./parts.js";

const NEARLY_FULL = 0.8;

export function budgetsPage(api) {
  const region = h("div");
  const list = h("div.stack");
  const load = loader(region);
  const search = input("search", { type: "search", oninput: debounced(draw) });
  let meters = [];

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const found = meters.filter((m) =>
      [m.name, m.holder, m.key].some((text) => text?.toLowerCase().includes(wanted)),
    );
    const budgets = [...Map.groupBy(found, (meter) => meter.budget).values()];
    if (budgets.length) return fill(list, budgets.map(budgetCard));
    if (meters.length)
      return fill(
        list,
        empty("No budget matches", "Search by a budget's name, a holder or a key."),
      );
    return fill(
      list,
      empty(
        "This policy has no budgets",
        "Give a capability a ",
        h("code", "cg:budget"),
        " to cap what it spends over time.",
      ),
    );
  }

  function show() {
    load(async () => {
      meters = (await api.get("/v1/budgets")).budgets;
      return draw();
    });
  }

  const element = h(
    "div.page.narrow",
    heading("Budgets", "What has been spent, and what is left."),
    h("div.toolbar", field("Find a budget, holder or key", search), button("Refresh", show)),
    region,
  );
  return { element, show, onPolicy: show };
}

/** Rounded, and so used only for the length of a bar and for order. */
function share(used, most) {
  if (most == null) return 0;
  return Number(most) > 0 ? Math.min(1, Number(used) / Number(most)) : 1;
}

function fullness(pot) {
  return Math.max(share(pot.spent, pot.limit), share(pot.calls, pot.max_calls));
}

function budgetCard(pots) {
  const [{ name, terms }] = pots;
  return h(
    "section.card.meters",
    h("header", h("h2", name), h("p.muted", capital(terms))),
    someOf(
      ".pots",
      pots.toSorted((a, b) => fullness(b) - fullness(a)),
      potRow,
    ),
  );
}

function potRow(pot) {
  const owner = [pot.holder, pot.key].filter((part) => part != null).join(" · ");
  const isSpent = (pot.left != null && Number(pot.left) === 0) || pot.calls_left === 0;
  const balance = pot.limit != null && sum([pot.limit, `-${pot.spent}`]);
  const isOverspent = balance && balance.startsWith("-");
  const state = isSpent
    ? badge("bad", isOverspent ? "Overspent" : "Used up")
    : fullness(pot) >= NEARLY_FULL && badge("wait", "Nearly used up");
  return [
    h(
      "div.owner",
      h("strong", owner || (pot.calls ? "Shared by all" : "Not used yet")),
      " ",
      state,
      pot.room_at &&
        h(
          "p.hint",
          `${isSpent ? "Room returns" : "More room"} ${fromNow(pot.room_at)}, on `,
          moment(pot.room_at),
        ),
    ),
    h(
      "div.gauges",
      pot.limit != null &&
        gauge(
          share(pot.spent, pot.limit),
          [amount(pot.spent, pot.unit, false), " of ", amount(pot.limit, pot.unit)],
          [amount(balance.replace("-", ""), pot.unit), isOverspent ? " over" : " left"],
        ),
      pot.limit_from != null &&
        h(
          "p",
          amount(pot.spent, pot.unit),
          h("span.muted", ` spent. The limit is ${pot.limit_from}.`),
        ),
      pot.max_calls != null &&
        gauge(
          share(pot.calls, pot.max_calls),
          `${pot.calls} of ${counted(pot.max_calls, "call")}`,
          `${pot.calls_left} left`,
        ),
    ),
  ];
}

function gauge(value, used, left) {
  const tone = value >= 1 ? "bad" : value >= NEARLY_FULL ? "wait" : "calm";
  const words = h("span", used);
  return h(
    "div.gauge",
    h("p", words, h("span.muted", left)),
    h(`progress.${tone}`, { value, max: 1, "aria-label": words.textContent }),
  );
}
