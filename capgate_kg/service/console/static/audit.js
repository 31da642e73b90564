// The audit log, newest first. Filters and the page are in the address, so a view can be shared.

import { announce, h, link } from "./dom.js";
import { amount, capital, counted, moment } from "./format.js";
import { badge, button, empty, facts, field, form, heading, input, loader } from "./parts.js";
import { tree } from "./values.js";

const PAGE = 25;
const EVENTS = ["admit", "approval", "asked", "rejection", "release", "expiry", "token"];
const LABELS = {
  allowed: ["good", "Allowed"],
  approved: ["good", "Ran, approved"],
  held: ["wait", "Held"],
  "not-held": ["bad", "Not held"],
  rejected: ["bad", "Blocked"],
  denied: ["bad", "Denied"],
  approval: ["calm", "Approval"],
  rejection: ["bad", "Rejection"],
};

function choice(name, values) {
  return h(
    "select",
    { name },
    h("option", { value: "" }, "Any"),
    values.map((value) => h("option", { value }, capital(value))),
  );
}

/** The start of a day in the browser's zone, which is the zone of the times shown. */
function startOf(day, daysLater = 0) {
  if (!day) return null;
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return date.toJSON() ?? day;
}

export function auditPage(api) {
  const day = (name) => input(name, { type: "date", max: "9999-12-30" });
  const controls = {
    agent: input("agent"),
    capability: input("capability"),
    approver: input("approver"),
    id: input("id"),
    event: choice("event", EVENTS),
    decision: choice("decision", ["allow", "escalate", "deny"]),
    from: day("from"),
    to: day("to"),
  };
  const region = h("div.log", { tabindex: -1 });
  const load = loader(region);

  function go(parameters) {
    const address = link("audit", parameters);
    if (location.hash === address) show(parameters);
    else location.hash = address;
  }

  function show(parameters) {
    const filters = {};
    for (const [key, control] of Object.entries(controls))
      filters[key] = control.value = parameters[key] ?? "";
    const isFiltered = Object.values(filters).some(Boolean);
    if (isFiltered) fold.open = true;
    const { from, to, ...fields } = filters;
    const { before, after } = parameters;
    load(async () => {
      const range = { since: startOf(from), until: startOf(to, 1), before, after };
      const order = after ? "oldest" : "newest";
      const { entries, next } = await api.get("/v1/audit", {
        ...fields,
        ...range,
        order,
        limit: PAGE,
      });
      if (after) entries.reverse();
      announce(counted(entries.length, "entry", "entries"));
      if (!entries.length) {
        if (isFiltered || before || after)
          return empty("No entry matches", "Names must match in full, and in exact case.");
        return empty(
          "The log is empty",
          "Each admitted call, and each answer to one, is recorded here.",
        );
      }
      const [newest, oldest] = [entries[0].seq, entries.at(-1).seq];
      const turn = (label, possible, cursor) => {
        const onclick = () => {
          region.focus();
          go({ ...filters, ...cursor });
        };
        return h("button", { type: "button", disabled: !possible, onclick }, label);
      };
      return [
        h("div.card.entries", entries.map(entryRow)),
        h(
          "nav.paging",
          { "aria-label": "Pages of the log" },
          turn("Newer", after ? next : before, { after: newest }),
          h("span.muted", `Entries ${newest} to ${oldest}`),
          turn("Older", after || next, { before: oldest }),
        ),
      ];
    });
  }

  const labels = { id: "Call id" };
  const apply = () =>
    go(Object.fromEntries(Object.entries(controls).map(([key, { value }]) => [key, value.trim()])));
  const fold = h(
    "details.card.filters",
    h("summary", "Filters"),
    form(
      "",
      apply,
      Object.entries(controls).map(([key, control]) => field(labels[key] ?? capital(key), control)),
      h(
        "div.buttons",
        button("Reset", () => go({})),
        h("button.primary", "Apply"),
      ),
    ),
  );
  const refresh = button("Refresh", apply);
  const element = h(
    "div.page",
    heading("Audit log", "Calls and answers, newest first.", refresh),
    fold,
    region,
  );
  return { element, show };
}

function entryRow(entry) {
  const kind = entry.event === "admit" ? entry.status : entry.event;
  const codes = [...new Set(entry.findings?.map(({ code }) => code))].join(", ");
  const lines = (items) =>
    items?.length
      ? h(
          "ul",
          items.map((item) => h("li", item)),
        )
      : null;
  return h(
    "details.entry",
    h(
      "summary",
      h("span.when.muted", moment(entry.at)),
      h("span.what", badge(...(LABELS[kind] ?? ["plain", capital(kind)]))),
      h("span.call", h("strong", entry.capability), " ", h("span.muted", "by "), entry.agent),
      h("span.note.muted", entry.approver ? `answered by ${entry.approver}` : codes),
      h("span.sum", entry.amount != null && amount(entry.amount, entry.unit)),
    ),
    h(
      "div.body",
      facts(
        ["Entry", entry.seq],
        ["Call id", h("a", { href: link("audit", { id: entry.id }) }, h("code", entry.id))],
        ["Acting for", entry.acting_for],
        ["Target", entry.target],
        ["Stated amount", entry.stated_amount],
        ["Answered by", entry.approver],
        ["Reason", entry.reason],
        [
          "Findings",
          lines(
            entry.findings?.map(
              ({ code, message, rule }) => message ?? [code, rule && `: ${rule}`],
            ),
          ),
        ],
        [
          "Charged",
          lines(entry.charges?.map((charge) => [amount(charge.amount), " to ", charge.budget])),
        ],
      ),
      h("details.record", h("summary", "The whole entry"), h("div.box", tree(entry))),
    ),
  );
}
