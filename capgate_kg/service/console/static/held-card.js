// One held call. News from the service never changes the card's height.

import { announce, fill, h, link, newId } from "./dom.js";
import { amount, counted, fromNow, moment } from "./format.js";
import { badge, button, facts, field, input, people, problem, section } from "./parts.js";
import { KEEPS_DIGITS, parseExactly, tree } from "./values.js";

const DRAWN_AT_ONCE = 20_000; // Characters of JSON. Drawing megabytes unasked would stall the inbox.
const SETTLING_MS = 500; // A click this soon after a card appears was not meant for it.

const ENDINGS = {
  approved: ["good", "Approved", (r) => `Approved by ${r.approver}. The agent may run it once.`],
  used: ["good", "Approved", (r) => `Approved by ${r.approver}, and it has run.`],
  rejected: ["bad", "Rejected", (r) => `Rejected by ${r.approver}.`],
  expired: ["plain", "Expired", () => "Its time ran out."],
  allowed: ["plain", "Ended", () => "The policy now allows this call."],
  denied: ["plain", "Ended", () => "The policy now denies this call."],
};

export class HeldCard {
  #api;
  #onChange;
  #drawn; // The request as it was when the card was laid out.
  #showsAll;
  #busy = true;
  #turn = 0;
  #status = h("span.status");
  #outcome = h("div.outcome", { tabindex: -1 });
  #trouble = h("div.trouble");
  #reason = input("reason", { spellcheck: "true", autocapitalize: "sentences" });
  #stated = { amount: input("amount", { inputmode: "decimal" }), per: input("per") };
  #reject = button("Reject", () => this.#answer("reject"), ".danger");
  #approve = button("Approve", () => this.#answer("approve"), ".primary");
  #buttons = h("div.buttons", this.#reject, this.#approve);

  constructor(api, request, onChange) {
    this.#api = api;
    this.#onChange = onChange;
    this.request = request;
    this.#showsAll = request.request_json.length <= DRAWN_AT_ONCE;
    this.element = h("article.card.held", { tabindex: -1 });
    this.#draw();
    setTimeout(() => {
      this.#busy = false;
      this.#refresh();
    }, SETTLING_MS);
  }

  get isHeld() {
    return this.request.status === "held";
  }

  /** Take the call as the latest list has it: undefined if it is not there. */
  async listed(request) {
    if (request && this.isHeld) return this.#update(request);
    if (!request && !["held", "approved"].includes(this.request.status)) return;
    // The list may be older than an answer given here, so the call itself is asked for.
    await this.#reread();
  }

  async #reread() {
    const turn = ++this.#turn;
    try {
      const request = await this.#api.get(`/v1/requests/${this.request.id}`);
      if (turn === this.#turn) this.#update(request);
    } catch {
      // The inbox shows the outage, and its next list asks again.
    }
  }

  #update(request) {
    this.request = request;
    this.#refresh();
    this.#onChange();
  }

  async #answer(verb) {
    if (this.#busy) return;
    this.#busy = true;
    this.#refresh();
    const answer = { reason: this.#reason.value.trim() || null };
    if (verb === "approve")
      for (const { name } of this.#drawn.must_state)
        answer[name] = this.#stated[name].value.trim() || null;
    const body = JSON.stringify(answer);
    try {
      this.request = await this.#api.post(`/v1/requests/${this.request.id}/${verb}`, body);
      this.#turn++;
      fill(this.#trouble, null);
    } catch (error) {
      fill(this.#trouble, problem(error.message));
      await this.#reread();
    }
    this.#busy = false;
    this.#update(this.request);
    if (!this.isHeld) {
      this.#outcome.focus({ preventScroll: true });
      announce(this.#outcome.firstChild.textContent);
    }
  }

  #draw() {
    const request = (this.#drawn = this.isHeld ? this.request : this.#drawn);
    const title = h("h2", { id: newId() }, request.capability);
    this.element.setAttribute("aria-labelledby", title.id);
    const actions = h("div.actions", this.#buttons, this.#outcome);
    fill(this.element, [
      h(
        "header",
        title,
        request.amount != null && amount(request.amount, request.unit),
        this.#status,
      ),
      h(
        "div.body",
        facts(
          ["Asked by", request.agent],
          ["Acting for", request.acting_for],
          ["Target", request.target],
          ["Session", request.session],
          ["Held", moment(request.held_at)],
          ["Expires", moment(request.expires_at)],
        ),
        section(
          "Why it needs a person",
          h(
            "ul.findings.wait",
            request.findings.map(({ code, message }) =>
              h("li", h("span", message), h("code.code", code)),
            ),
          ),
        ),
        this.#showsAll ? callOf(request) : this.#offerAll(),
        request.masked && h("p.hint", "Credentials are shown as [masked]. The call runs with them."),
        request.before && sessionOf(request.before),
        !request.can_approve &&
          section(
            "Who can approve",
            request.approvers.length
              ? people(request.approvers)
              : h("p", "Nobody in this policy could make this call."),
          ),
        h(
          "p.hint",
          h("a", { href: link("audit", { id: request.id }) }, "History of ", h("code", request.id)),
        ),
      ),
      h(
        "footer",
        request.can_approve && request.must_state.map((lack) => this.#askFor(lack)),
        request.can_approve && field("Reason (optional)", this.#reason),
        actions,
        this.#trouble,
      ),
    ]);
    this.#refresh();
  }

  #askFor({ name, budgets, counted_in }) {
    const what = name === "amount" ? "Amount to charge" : "Pot to charge";
    const hint = `${budgets.join(", ")} cannot read this from the call, so an approval must state it.`;
    return field(counted_in ? `${what} (${counted_in})` : what, this.#stated[name], hint);
  }

  #redraw() {
    this.#draw();
    this.element.focus({ preventScroll: true });
  }

  #offerAll() {
    const size = counted(this.#drawn.request_json.length, "character");
    const show = () => {
      this.#showsAll = true;
      this.#redraw();
    };
    const words = h("p", `This call is long: ${size}. It can be approved once it is shown.`);
    return section("Arguments", h("div.box.offer", words, button("Show the whole call", show)));
  }

  #refresh() {
    const { request } = this;
    const names = (each) => JSON.stringify([each.can_approve || each.approvers, each.must_state]);
    let status = request.can_approve
      ? badge("wait", `Expires ${fromNow(request.expires_at)}`)
      : badge("plain", "Not yours");
    let outcome = null;
    if (!this.isHeld) {
      const [tone, label, words] = ENDINGS[request.status];
      const takeBack = (event) => event.detail < 2 && this.#answer("reject"); // Not a double click.
      const undo = request.status === "approved" && this.#drawn.can_approve;
      status = badge(tone, label);
      outcome = [h("p", words(request)), undo && button("Take back", takeBack, ".quiet")];
    } else if (names(request) !== names(this.#drawn)) {
      outcome = [
        h("p", "Who can approve this has changed."),
        button("Update", () => this.#redraw(), ".quiet"),
      ];
    } else if (!request.can_approve) {
      outcome = [h("p", "You cannot answer this call, since you could not make it yourself.")];
    }
    fill(this.#status, status);
    const words = outcome?.[0].textContent;
    if (words !== this.#outcome.firstChild?.textContent) fill(this.#outcome, outcome);
    this.element.dataset.open = !outcome;
    this.#reason.readOnly = !this.isHeld && request.status !== "approved";
    for (const control of Object.values(this.#stated)) control.readOnly = !this.isHeld;
    // Not `disabled`, which would drop the keyboard's focus.
    this.#reject.ariaDisabled = this.#approve.ariaDisabled = String(this.#busy);
    this.#approve.disabled = !this.#showsAll;
  }
}

/** All that the call holds, from its exact text. */
function callOf(request) {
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

function sessionOf({ said, earlier, calls }) {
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
