// Asking the gate a question, which runs, charges and logs nothing.

import { announce, h, link } from "./dom.js";
import { capital, prose, shortDigest } from "./format.js";
import { empty, field, form, heading, input, loader, people, section, someOf } from "./parts.js";
import { PRINCIPALS, suggestions, TOOLS } from "./suggestions.js";

const VERDICTS = {
  allow: ["good", "The call would run."],
  escalate: ["wait", "The call would be held for a person to answer."],
  deny: ["bad", "The call would be refused, and nobody could approve it."],
};
const OBJECTS = { args: "Arguments", facts: "Facts" };

export function tryPage(api, policy) {
  const json = (name) =>
    h("textarea", {
      name,
      rows: 2,
      spellcheck: "false",
      autocapitalize: "off",
      placeholder: "{ }",
    });
  const controls = {
    agent: input("agent", { required: true }),
    capability: input("capability", { required: true }),
    amount: input("amount", { inputmode: "decimal" }),
    unit: input("unit"),
    args: json("args"),
    facts: json("facts"),
    acting_for: input("acting_for"),
    at: input("at", { placeholder: "2030-01-31 09:00" }),
  };
  const prompt = () =>
    empty(
      "Ask the gate",
      "Name an agent and a capability to see the verdict, and each check behind it.",
    );
  const answer = h("div", prompt());
  const stale = h(
    "p.stale",
    { hidden: true },
    "The form has changed since this answer. Ask again.",
  );
  const result = h("div.result", { tabindex: -1 }, stale, answer);
  const load = loader(answer);
  const typed = () =>
    Object.fromEntries(Object.entries(controls).map(([key, { value }]) => [key, value]));
  let asked = null; // The form as it was for the answer on show.

  async function toolsHeld(view) {
    const agent = controls.agent.value.trim();
    const isKnown = PRINCIPALS(await api.get("/v1/graph", { search: agent, limit: 2 })).includes(
      agent,
    );
    const held = isKnown && (await api.get("/v1/what-can", { agent }));
    return TOOLS(held ? { tools: held.capabilities.flatMap((each) => each.names) } : view);
  }

  function ask() {
    const question = asked;
    return load(async () => {
      const decision = await api.post("/v1/explain", bodyOf(question));
      policy.saw(decision.policy);
      announce(`${capital(decision.decision)}. ${decision.reasons.join(". ")}`);
      return explanation(decision, policy.error);
    });
  }

  async function submit() {
    asked = typed();
    remember();
    await ask();
    const { top } = result.getBoundingClientRect();
    if (!element.hidden && (top < 0 || top > innerHeight / 2)) result.scrollIntoView();
  }

  /** Each step of the browser's history keeps its own form. Arguments stay out of the address. */
  function remember() {
    const { agent, capability } = typed();
    history.replaceState({ form: typed() }, "", link("try", { agent, capability }));
    stale.hidden = !asked || JSON.stringify(asked) === JSON.stringify(typed());
  }

  const question = form(
    ".card.stack",
    submit,
    field("Agent", controls.agent),
    field("Capability", controls.capability),
    h("div.pair", field("Amount", controls.amount), field("Unit", controls.unit)),
    field("Arguments", controls.args, "A JSON object, as the model would write it."),
    field("Facts", controls.facts, "A JSON object, from the host program."),
    h("div.pair", field("Acting for", controls.acting_for), field("Time, if not now", controls.at)),
    h("button.primary", "Ask"),
    suggestions(api, controls.agent, PRINCIPALS),
    suggestions(api, controls.acting_for, PRINCIPALS),
    suggestions(api, controls.capability, toolsHeld),
  );
  question.addEventListener("input", remember);

  function show(parameters) {
    const now = typed();
    const isOther = ["agent", "capability"].some((key) => (parameters[key] ?? "") !== now[key]);
    const isNamed = parameters.agent || parameters.capability;
    const values = history.state?.form ?? (isNamed && isOther ? parameters : now);
    for (const [key, control] of Object.entries(controls)) control.value = values[key] ?? "";
    if (JSON.stringify(typed()) !== JSON.stringify(now)) asked = null;
    remember();
    if (asked) ask();
    else load(prompt);
  }

  const element = h(
    "div.page",
    heading("Try a request", "See what the gate would say. Nothing is run, charged or logged."),
    h("div.try", question, result),
  );
  return { element, show, onPolicy: () => asked && ask() };
}

/** A time with no zone is the browser's, as are those that the console shows. */
function zoned(text) {
  const isLocal = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?$/.test(text);
  const time = new Date(text.replace(" ", "T"));
  // The browser would read 31 February as a day in March.
  return isLocal && time.getDate() === Number(text.slice(8, 10)) ? time.toJSON() : text;
}

/** JSON goes out as it was typed: parsing and writing it again would round numbers. */
function bodyOf(typed) {
  const members = [];
  for (const [key, value] of Object.entries(typed)) {
    const text = key === "at" ? zoned(value.trim()) : value.trim();
    if (text && key in OBJECTS) checkObject(OBJECTS[key], text);
    if (text) members.push(`"${key}": ${key in OBJECTS ? text : JSON.stringify(text)}`);
  }
  return `{${members.join(", ")}}`;
}

function checkObject(label, text) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${label} must be valid JSON. ${error.message}`);
  }
  if (!text.startsWith("{"))
    throw new Error(`${label} must be a JSON object, such as {"order": 1042}`);
}

function explanation(decision, reloadError) {
  const [tone, meaning] = VERDICTS[decision.decision];
  const { granted_through: chains, remedy } = decision;
  const byPrincipal = [...Map.groupBy(decision.checks, (check) => check.principal)];
  return h(
    "div.card.explained",
    h(`header.verdict.${tone}`, h("h2", capital(decision.decision)), h("p", meaning)),
    h(
      "div.body",
      h(
        reloadError ? "p.old-policy" : "p.hint",
        "Answered by policy ",
        h("code", shortDigest(decision.policy)),
        reloadError ? ", and not by the files as they are now, which do not load." : ".",
      ),
      section(
        "Why",
        h(
          `ul.findings.${tone}`,
          decision.reasons.map((reason) => h("li", h("span", prose(reason)))),
        ),
        decision.hint && h("p", h("strong", capital(decision.hint))),
      ),
      byPrincipal.map(([name, checks]) =>
        section(`Checks for ${name}`, h("ul.checks", checks.map(checkLine))),
      ),
      chains.length > 0 &&
        section(
          decision.decision === "allow" ? "Granted through" : "Nearest grant",
          chains.map((chain) =>
            h(
              "ol.chain",
              chain.map((name) => h("li", h("span", name))),
            ),
          ),
        ),
      decision.decision === "escalate" &&
        section(
          "Who can approve",
          decision.approvers.length ? people(decision.approvers) : h("p", capital(decision.note)),
        ),
      // For a name that is probably misspelt, the cure is to spell it, and not to grant it.
      remedy && !decision.hint && remedyOf(remedy),
    ),
  );
}

function remedyOf({ allows, changes, alternatives, turtle }) {
  const steps = (way) => someOf(".steps", [...new Set(way.map(({ text }) => text))], stepLine, 5);
  return section(
    allows ? "What would allow it" : "What stands in the way",
    [changes, ...alternatives].map((way, at) => [at > 0 && h("p.muted", "Or else:"), steps(way)]),
    turtle && [
      h("p.muted", "Add this to the policy:"),
      h(
        "pre.box",
        turtle
          .trimEnd()
          .split("\n")
          .map((line) => [line, new Text("\n")]),
      ),
    ],
  );
}

function stepLine(text) {
  const start = text.match(/^.{60,160}(?=\s.{80})/su)?.[0];
  if (!start) return prose(capital(text));
  return h("details", h("summary", prose(capital(start)), "…"), prose(text.slice(start.length)));
}

function checkLine({ name, passed, text }) {
  const mark = h(
    `span.mark.${passed ? "good" : "bad"}`,
    { role: "img", "aria-label": passed ? "Passed" : "Failed" },
    passed ? "✓" : "✕",
  );
  return h("li", mark, h("span.muted", capital(name)), h("span", prose(text)));
}
