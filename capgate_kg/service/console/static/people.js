// Stopping a principal, and lending a role. The policy says who may do either.

import { announce, fill, h } from "./dom.js";
import { capital, fromNow, lengthOf, moment, prose } from "./format.js";
import { badge, button, field, form, heading, input, problem, SETTLING_MS } from "./parts.js";
import { PRINCIPALS, suggestions } from "./suggestions.js";

const LENGTHS = [900, 3600, 4 * 3600, 8 * 3600, 86400, 7 * 86400];

export function peoplePage(api) {
  const parts = [suspensions(api), loans(api)];
  const show = () => parts.forEach((part) => part.refresh());
  const element = h(
    "div.page",
    heading("People and agents", "Stop one at once, or lend a role for a while."),
    h(
      "div.halves",
      parts.map((part) => part.element),
    ),
  );
  return { element, show, onTick: show };
}

/** A list that follows `path`, with `send` to change it. `rowsOf` is given each answer. */
function liveList(api, path, rowsOf) {
  const list = h("ul.standing", { tabindex: -1 });
  const trouble = h("div.trouble");
  let drawn,
    turn = 0,
    isBusy = false;

  async function refresh() {
    const mine = ++turn;
    if (drawn === undefined) list.ariaBusy = "true";
    const answer = await api.get(path).catch((error) => error);
    if (mine !== turn) return;
    const rows = answer instanceof Error ? [h("li", problem(answer.message))] : rowsOf(answer);
    const text = rows.map((row) => row.textContent).join();
    if (text === drawn) return;
    drawn = text;
    fill(list, rows).ariaBusy = null;
    fill(trouble, null);
  }

  async function send(to, body, done) {
    if (isBusy) return false;
    isBusy = true;
    const failure = await api.post(to, JSON.stringify(body)).then(
      () => null,
      (error) => error,
    );
    await refresh();
    fill(trouble, failure && problem(failure.message));
    if (!failure) announce(done);
    isBusy = false;
    return !failure;
  }

  /** Its button starts off, since a click on a list that has just changed was meant for another row. */
  function action(label, ...request) {
    const control = button(label, async () => {
      if (await send(...request)) list.focus({ preventScroll: true });
    });
    control.disabled = true;
    setTimeout(() => (control.disabled = false), SETTLING_MS);
    return control;
  }
  return { list, trouble, refresh, send, action };
}

function panel(title, summary, { list, trouble }, question) {
  question.addEventListener("input", () => fill(trouble, null));
  return h(
    "section.card",
    h("header.body", h("div", h("h2", title), h("p.muted", summary))),
    h("div.body.asking", question, trouble),
    list,
  );
}

function row(title, lines, tool) {
  return h(
    "li",
    h(
      "div",
      h("p", title),
      lines.filter(Boolean).map((line) => h("p.hint", line)),
    ),
    tool,
  );
}

function suspensions(api) {
  const live = liveList(api, "/v1/suspensions", ({ suspensions: all }) =>
    all.length
      ? all.map(({ name, by, reason, suspended_at: at, can_resume }) =>
          row(
            [h("strong", name), " ", badge("bad", "Suspended")],
            [[`By ${by ?? "an operator"}, `, moment(at)], reason],
            can_resume && live.action("Resume", "/v1/resume", { name }, `${name} is resumed.`),
          ),
        )
      : [h("li.muted", "Nobody is suspended.")],
  );
  const [name, reason] = [
    input("name", { required: true }),
    input("reason", { spellcheck: "true" }),
  ];

  async function submit() {
    const body = { name: name.value.trim(), reason: reason.value.trim() || null };
    if (await live.send("/v1/suspend", body, `${body.name} is suspended.`)) question.reset();
  }

  const question = form(
    ".stack",
    submit,
    field("Agent or person", name),
    field("Why (optional)", reason),
    h("button.stop", "Suspend"),
    suggestions(api, name, PRINCIPALS),
  );
  const summary = "Every call by or for them is denied, even one that was approved.";
  return { element: panel("Suspensions", summary, live, question), refresh: live.refresh };
}

function loans(api) {
  let lendable = [];
  const live = liveList(api, "/v1/grants", (answer) => {
    if (JSON.stringify(answer.lendable) !== JSON.stringify(lendable)) offer(answer.lendable);
    return answer.grants.length
      ? answer.grants.map(loanRow)
      : [h("li.muted", "No role is on loan.")];
  });
  const [role, length] = [h("select", { onchange: offerLengths }), h("select")];
  const [to, reason] = ["to", "reason"].map((name) => input(name, { required: true }));

  function loanRow({ id, name, to, by, reason, expires_at: end, void: why }) {
    return row(
      [
        h("strong", to),
        " has ",
        h("strong", name),
        " ",
        why ? badge("plain", "Does not count") : badge("calm", `Ends ${fromNow(end)}`),
      ],
      [[`Lent by ${by}, until `, moment(end)], reason, why && prose(capital(why))],
      live.action("End now", `/v1/grants/${id}/revoke`, {}, `${to} no longer has ${name}.`),
    );
  }

  function options(select, pairs) {
    const chosen = select.value;
    fill(
      select,
      pairs.map(([value, text]) =>
        h("option", { value, selected: String(value) === chosen }, text),
      ),
    );
  }

  function offer(roles) {
    lendable = roles;
    options(
      role,
      roles.map((each) => [each.role, each.name]),
    );
    offerLengths();
    [fields.hidden, refusal.hidden] = [!roles.length, roles.length > 0];
  }

  function offerLengths() {
    const most = lendable.find((each) => each.role === role.value)?.max_seconds;
    const lengths = most ? [...LENGTHS.filter((seconds) => seconds < most), most] : [];
    options(
      length,
      lengths.map((seconds) => [seconds, lengthOf(seconds)]),
    );
  }

  async function submit() {
    const body = {
      role: role.value,
      to: to.value.trim(),
      seconds: Number(length.value),
      reason: reason.value.trim(),
    };
    if (await live.send("/v1/grants", body, `The role is lent to ${body.to}.`))
      to.value = reason.value = "";
  }

  const refusal = h("p.muted", "The policy lets you lend no role.");
  const fields = h(
    "div.stack",
    { hidden: true },
    h("div.pair", field("Role", role), field("For", length)),
    h("div.pair", field("Lend to", to), field("Why", reason)),
    h("button.primary", "Lend"),
  );
  const question = form("", submit, refusal, fields, suggestions(api, to, PRINCIPALS));
  const summary = "A loan ends by itself, and counts only while the policy permits it.";
  return { element: panel("Lent roles", summary, live, question), refresh: live.refresh };
}
