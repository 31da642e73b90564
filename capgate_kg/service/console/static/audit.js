// The audit log, newest first. Filters and the page are in the address, so a view can be shared.

import { announce, fill, h, link } from "./dom.js";
import { amount, capital, counted, moment, nameOf, prose, shortDigest } from "./format.js";
import {
  badge,
  button,
  empty,
  facts,
  field,
  form,
  heading,
  input,
  loader,
  problem,
} from "./parts.js";
import { HUMANS, PRINCIPALS, suggestions, TOOLS } from "./suggestions.js";
import { tree } from "./values.js";

const PAGE = 25;
const EVENTS = `admit approval asked rejection withdrawal suspension resumption grant
  grant-revocation release mismatch expiry token erasure restore`.split(/\s+/);
const OF_PEOPLE = ["suspension", "resumption", "grant", "grant-revocation"];
const LABELS = {
  allowed: ["good", "Allowed"],
  approved: ["good", "Ran, approved"],
  held: ["wait", "Held"],
  "not-held": ["bad", "Not held"],
  rejected: ["bad", "Blocked"],
  denied: ["bad", "Denied"],
  approval: ["calm", "Approval"],
  rejection: ["bad", "Rejection"],
  withdrawal: ["plain", "Taken back"],
  suspension: ["bad", "Suspended"],
  resumption: ["good", "Resumed"],
  grant: ["calm", "Role lent"],
  "grant-revocation": ["plain", "Loan ended"],
};

function choice(name, values) {
  return h(
    "select",
    { name },
    h("option", { value: "" }, "Any"),
    values.map((value) => h("option", { value }, capital(value.replace("-", " ")))),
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
  const trouble = h("div.trouble");
  let query = {}; // The filters in force, as the service takes them.

  function download(label, format) {
    const control = button(label, async () => {
      control.disabled = true;
      try {
        const file = await api.file("/v1/audit/export", { ...query, format, details: true });
        const href = URL.createObjectURL(file);
        h("a", { href, download: `audit.${format}` }).click();
        URL.revokeObjectURL(href);
        fill(trouble, null);
      } catch (error) {
        fill(trouble, problem(error.message));
      }
      control.disabled = false;
    });
    return control;
  }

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
    query = { ...fields, since: startOf(from), until: startOf(to, 1) };
    fill(trouble, null);
    load(async () => {
      const order = after ? "oldest" : "newest";
      const page = { before, after, order, limit: PAGE, total: true };
      const { entries, next, total } = await api.get("/v1/audit", { ...query, ...page });
      if (after) entries.reverse();
      const words = `${counted(total, "entry", "entries")}${isFiltered ? " found" : ""}`;
      announce(words);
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
        h(
          "div.totals",
          h("p.muted", words),
          h(
            "div.buttons",
            download("Download CSV", "csv"),
            download("Download JSON Lines", "jsonl"),
          ),
        ),
        trouble,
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
    suggestions(api, controls.agent, PRINCIPALS),
    suggestions(api, controls.capability, TOOLS),
    suggestions(api, controls.approver, HUMANS),
    region,
  );
  return { element, show };
}

function entryRow(entry) {
  const kind = entry.event === "admit" ? entry.status : entry.event;
  const codes = [...new Set(entry.findings?.map(({ code }) => code))].join(", ");
  const values = Object.entries(entry.values ?? {}).map(
    ([path, texts]) => `${path.replace(/^\$\.(args\.)?/, "")}: ${texts.join(", ")}`,
  );
  const answerers = entry.approvers?.join(" and ") ?? entry.approver;
  const telling = values.filter((text) => !text.endsWith(`: ${entry.amount}`));
  const note = [...telling, answerers ? `by ${answerers}` : codes].filter(Boolean).join(" · ");
  const call = OF_PEOPLE.includes(entry.event)
    ? [h("strong", entry.agent), entry.role && [h("span.muted", " as "), nameOf(entry.role)]]
    : [h("strong", entry.capability), " ", h("span.muted", "by "), entry.agent];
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
      h("span.call", call),
      h("span.note.muted", note),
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
        ["By", answerers],
        ["Until", entry.expires_at && moment(entry.expires_at)],
        ["Judged by", entry.grant && nameOf(entry.grant)],
        ["Policy", entry.policy && h("code", shortDigest(entry.policy))],
        ["Values", entry.erased ? "Erased" : lines(values)],
        ["Reason", entry.reason],
        [
          "Findings",
          lines(
            entry.findings?.map(({ code, message, rule }) =>
              message ? prose(message) : [code, rule && [": ", nameOf(rule)]],
            ),
          ),
        ],
        [
          "Charged",
          lines(
            entry.charges?.map((charge) => [
              amount(charge.amount, entry.unit),
              " to ",
              nameOf(charge.budget),
            ]),
          ),
        ],
      ),
      h("details.record", h("summary", "The whole entry"), h("div.box", tree(entry))),
    ),
  );
}
