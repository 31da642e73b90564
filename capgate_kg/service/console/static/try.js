// Asking the gate a question, which runs, charges and logs nothing.

import { announce, fill, h, newId } from "./dom.js";
import { capital } from "./format.js";
import { debounced, empty, field, form, heading, input, loader, people, section } from "./parts.js";

const VERDICTS = {
  allow: ["good", "The call would run."],
  escalate: ["wait", "The call would be held for a person to answer."],
  deny: ["bad", "The call would be refused, and nobody could approve it."],
};
const OBJECTS = { args: "Arguments", facts: "Facts" };

export function tryPage(api) {
  const principals = h("datalist", { id: newId() });
  const names = h("datalist", { id: newId() });
  const json = (name, rows) =>
    h("textarea", { name, rows, spellcheck: "false", autocapitalize: "off", placeholder: "{ }" });
  const controls = {
    agent: input("agent", { required: true, list: principals.id, oninput: debounced(suggest) }),
    capability: input("capability", { required: true, list: names.id }),
    amount: input("amount", { inputmode: "decimal" }),
    unit: input("unit"),
    args: json("args", 4),
    facts: json("facts", 2),
    acting_for: input("acting_for", { list: principals.id }),
    at: input("at", { placeholder: "2030-01-31T09:00:00Z" }),
  };
  const prompt = () =>
    empty(
      "Ask the gate",
      "Name an agent and a capability to see the verdict, and each check behind it.",
    );
  const result = h("div.result", { tabindex: -1 }, prompt());
  const load = loader(result);

  async function suggest() {
    const offer = (list, values) =>
      fill(
        list,
        [...new Set(values)].map((value) => h("option", { value })),
      );
    const agent = controls.agent.value.trim();
    try {
      const { nodes } = await api.get("/v1/graph", { search: agent, limit: 200 });
      const found = nodes
        .filter(({ kind }) => kind === "agent" || kind === "human")
        .map(({ name }) => name);
      offer(principals, found);
      const held = found.includes(agent)
        ? (await api.get("/v1/what-can", { agent })).capabilities
        : [];
      offer(
        names,
        held.flatMap((each) => each.names).filter((name) => !name.includes("*")),
      );
    } catch {
      // The form works without suggestions, and reports an outage when it is sent.
    }
  }

  async function submit() {
    await load(async () => {
      const decision = await api.post("/v1/explain", bodyOf(controls));
      announce(`${capital(decision.decision)}. ${decision.reasons.join(". ")}`);
      return explanation(decision);
    });
    delete result.dataset.stale;
    if (result.getBoundingClientRect().top > innerHeight / 2) result.scrollIntoView();
  }

  const question = form(
    ".card.stack",
    submit,
    field("Agent", controls.agent),
    field("Capability", controls.capability),
    h("div.pair", field("Amount", controls.amount), field("Unit", controls.unit)),
    field("Arguments", controls.args, "A JSON object, as the model would write it."),
    field("Facts", controls.facts, "A JSON object, from the host program."),
    field("Acting for", controls.acting_for),
    field("Time, if not now", controls.at),
    h("button.primary", "Ask"),
    principals,
    names,
  );
  question.addEventListener(
    "input",
    () => (result.dataset.stale = "The form has changed since this answer."),
  );

  function show(parameters) {
    if (parameters.agent || parameters.capability) {
      for (const [key, control] of Object.entries(controls)) control.value = parameters[key] ?? "";
      load(prompt);
    }
    suggest();
  }

  const element = h(
    "div.page",
    heading("Try a request", "See what the gate would say. Nothing is run, charged or logged."),
    h("div.try", question, result),
  );
  return { element, show };
}

/** JSON goes out as it was typed: parsing and writing it again would round numbers. */
function bodyOf(controls) {
  const members = [];
  for (const [key, control] of Object.entries(controls)) {
    const text = control.value.trim();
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

function explanation(decision) {
  const [tone, meaning] = VERDICTS[decision.decision];
  const { granted_through: chains, remedy } = decision;
  const byPrincipal = [...Map.groupBy(decision.checks, (check) => check.principal)];
  return h(
    "div.card.explained",
    h(`header.verdict.${tone}`, h("h2", capital(decision.decision)), h("p", meaning)),
    h(
      "div.body",
      section(
        "Why",
        h(
          `ul.findings.${tone}`,
          decision.reasons.map((reason) => h("li", h("span", reason))),
        ),
        decision.hint && h("p.muted", capital(decision.hint)),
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
      remedy &&
        section(
          remedy.allows ? "What would allow it" : "What stands in the way",
          capital(remedy.text.split("\nAdd this")[0])
            .split("\n")
            .map((line) => h("p", line)),
          remedy.turtle && [
            h("p.muted", "Add this to the policy:"),
            h(
              "pre.box",
              remedy.turtle
                .trimEnd()
                .split("\n")
                .map((line) => [line, new Text("\n")]),
            ),
          ],
        ),
    ),
  );
}

function checkLine({ name, passed, text }) {
  const mark = h(
    `span.mark.${passed ? "good" : "bad"}`,
    { role: "img", "aria-label": passed ? "Passed" : "Failed" },
    passed ? "✓" : "✕",
  );
  return h("li", mark, h("span.muted", capital(name)), h("span", text));
}
