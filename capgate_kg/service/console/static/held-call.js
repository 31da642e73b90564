// What an approver reads: the call itself, why it needs a person, and what a yes will cost.

import { h } from "./dom.js";
import { amount, counted, prose, sum } from "./format.js";
import { badge, section } from "./parts.js";
import { KEEPS_DIGITS, inOneLine, parseExactly, tree } from "./values.js";

const DRAWN_AT_ONCE = 20_000; // Characters of JSON. Drawing megabytes unasked would stall the inbox.

export function isLong(request) {
  return request.request_json?.length > DRAWN_AT_ONCE;
}

export function previewOf(request) {
  if (isLong(request)) return "A long call";
  if (!KEEPS_DIGITS || !request.request_json) return "";
  return [...inOneLine(parseExactly(request.request_json).args ?? {})].slice(0, 160).join("");
}

/** What an approver must have been shown before a yes is sent. */
export function warningsOf({ findings, costs }) {
  return [
    ...findings.map(({ code, rule }) => `${code} ${rule}`),
    ...costs.filter((cost) => cost.over).map(potOf),
  ];
}

export function groundsOf({ findings, decision_now: verdict }, hasEnded = false) {
  if (verdict === "allow" && !hasEnded)
    return section("Why it was held", h("p", "It no longer needs a person: a retry would run."));
  const line = ({ code, message }) => h("li", h("span", prose(message)), h("code.code", code));
  if (hasEnded)
    return findings.length > 0 && section("Why it was held", h("ul.findings", findings.map(line)));
  const [title, tone] =
    verdict === "deny" ? ["Why it would now be denied", "bad"] : ["Why it needs a person", "wait"];
  return findings.length > 0 && section(title, h(`ul.findings.${tone}`, findings.map(line)));
}

const potOf = ({ budget, holder, key }) => JSON.stringify([budget, holder, key]);

/** For one call, or for several that are approved together. */
export function costsOf(title, requests) {
  const costs = requests.flatMap((request) => request.costs);
  const pots = [...Map.groupBy(costs, potOf).values()];
  return pots.length > 0 && section(title, h("ul.costs", pots.map(costLine)));
}

function costLine(charges) {
  const [{ name, holder, key, own, unit, limit, spent, calls, max_calls: most }] = charges;
  const total = charges.some((it) => it.amount == null)
    ? null
    : sum(charges.map((it) => it.amount));
  const left = total != null && limit != null ? sum([limit, `-${spent}`, `-${total}`]) : null;
  const [isOverspent, callsThen] = [left?.startsWith("-"), calls + charges.length];
  const isOver =
    charges.some((it) => it.over) ||
    (isOverspent && Number(total) > 0) ||
    callsThen > (most ?? Infinity);
  const whose = [own ? "your own" : (holder ?? "shared"), key].filter((part) => part != null);
  const effects = [
    total == null
      ? "the amount that you state"
      : (limit != null || Number(total) > 0) && amount(total, unit),
    left &&
      (isOverspent
        ? ["ending ", amount(left.slice(1), unit), " over"]
        : ["leaving ", amount(left, unit)]),
    most != null && `call ${callsThen} of ${most}`,
  ].filter(Boolean);
  return h(
    "li",
    h(
      "span",
      h("strong", name),
      h("span.muted", ` (${whose.join(", ")}) `),
      isOver && badge("bad", "Overspends"),
    ),
    h(
      "span",
      effects.map((effect, at) => [at > 0 && ", ", effect]),
    ),
  );
}

/** All that the call holds, from its exact text. */
export function callOf(request) {
  if (!KEEPS_DIGITS)
    return section("The call, as JSON", h("div.box", h("span.value", request.request_json)));
  const call = parseExactly(request.request_json);
  const has = (part) => Object.keys(part ?? {}).length > 0;
  const stated = call.amount?.text;
  const read = request.facts_read.join(", ");
  const binding = read
    ? `An approval is tied to ${read}. Other facts may differ when it runs.`
    : "No rule reads these, so they may differ when it runs.";
  return [
    stated != null &&
      stated !== request.amount &&
      section("Amount that the caller stated", h("p", stated, call.unit && ` ${call.unit}`)),
    request.amount == null &&
      call.unit != null &&
      section("Unit that the caller stated", h("p", call.unit)),
    section("Arguments", has(call.args) ? h("div.box", tree(call.args)) : h("p.muted", "None")),
    has(call.facts) &&
      section("Facts from the host program", h("div.box", tree(call.facts)), h("p.hint", binding)),
  ];
}

export function sessionOf({ said, earlier, calls }) {
  const message = (text) => h("li", text == null ? h("span.muted", "Not kept.") : tree(text));
  const call = ({ capability, args, status, result }) =>
    h(
      "li",
      h("code", [capability, args].filter(Boolean).join(" ")),
      status && h("span.muted", ` ${status} `),
      result && h("code", result),
    );
  const more = calls - earlier.length;
  return [
    said.length > 0 && section("What the user asked for", h("ol.events", said.map(message))),
    calls > 0 &&
      section(
        "What the agent did before",
        more > 0 && h("p.hint", `${counted(more, "call")} came before these.`),
        h("ol.events", earlier.map(call)),
      ),
  ];
}
