// One held call: a row that opens. No button ever takes the place of another.

import { announce, fill, h, link, newId, steadily } from "./dom.js";
import { amount, counted, moment } from "./format.js";
import * as call from "./held-call.js";
import { answersTo, nowOf, standing } from "./held-state.js";
import { badge, button, facts, field, input, problem, section, SETTLING_MS } from "./parts.js";

export class HeldCard {
  #api;
  #onChange;
  #call; // The request while it had its arguments, which the ledger erases when it ends.
  #seen = []; // The warnings that the reader has been shown.
  #showsAll;
  #busy = false;
  #settled = Infinity;
  #turn = 0;
  #drawn = new Map();
  #toggle = h("button.toggle", { type: "button", onclick: () => this.setOpen(!this.isOpen) });
  #status = h("span.status");
  #rest = h("div.rest");
  #now = h("div.stack");
  #asks = h("div.asks");
  #answers = h("ul.answers");
  #outcome = h("div.outcome", { tabindex: -1 });
  #trouble = h("div.trouble");
  #reason = input("reason", { spellcheck: "true", autocapitalize: "sentences" });
  #reasonField = field("Reason (optional)", this.#reason);
  #stated = { amount: input("amount", { inputmode: "decimal" }), per: input("per") };
  #reject = button("Reject", () => this.#press("reject"), ".danger");
  #approve = button("Approve", () => this.#press("approve"), ".primary");
  #takeBack = button("Take back", () => this.#press("withdraw"), ".quiet");
  #actions = h("div.actions", this.#reject, this.#approve, this.#outcome);
  isOpen = false;

  /** `drafts` keeps half-typed reasons, by id, while a call has no card. */
  constructor(api, me, request, drafts, onChange) {
    [this.#api, this.me, this.#onChange] = [api, me, onChange];
    this.request = this.#call = request;
    this.#showsAll = !call.isLong(request);
    this.#reason.value = drafts.get(request.id) ?? "";
    this.#reason.oninput = () => drafts.set(request.id, this.#reason.value);
    this.tick = h("input", { type: "checkbox", onchange: onChange });
    const title = h("h2", { id: newId() }, fill(this.#toggle, request.capability));
    const header = h(
      "header",
      h("label.tick", this.tick, h("span.unseen", `Select ${request.id}`)),
      h("div.title", title, request.amount != null && amount(request.amount, request.unit)),
      h("p.preview.muted", h("span.asker", request.agent), " ", call.previewOf(request)),
      this.#status,
    );
    this.element = h(
      "article.held",
      { tabindex: -1, "aria-labelledby": title.id },
      header,
      this.#rest,
    );
    this.setOpen(false);
  }

  get isLive() {
    return ["held", "approved"].includes(this.request.status);
  }

  setOpen(isOpen) {
    this.isOpen = this.#toggle.ariaExpanded = this.element.dataset.open = isOpen;
    this.#rest.hidden = !isOpen;
    if (isOpen && !this.#rest.firstChild) this.#draw();
    if (isOpen) this.markSeen();
    this.#refresh();
  }

  markSeen() {
    this.#seen = call.warningsOf(this.request);
    this.#settle();
  }

  /** Take the call as the latest list has it: undefined if it is not there. */
  async listed(request, askedAt) {
    if (this.#busy || askedAt < this.answeredAt) return; // The list is older than an answer here.
    if (this.#trouble.dataset.passing) this.#complain(null);
    if (request) this.#update(request);
    else if (this.isLive) await this.reread().catch(() => {}); // The inbox shows the outage.
  }

  async reread() {
    const turn = ++this.#turn;
    const request = await this.#api.get(`/v1/requests/${this.request.id}`);
    if (turn === this.#turn) this.#update(request);
  }

  /** Whether the answer was taken. If not, the card says why. */
  async answer(verb, reason) {
    const answer = { reason: reason.trim() || null };
    let failure = null;
    this.#busy = true;
    this.#now.style.minHeight = `${this.#now.offsetHeight}px`; // Nothing slides under the finger.
    this.#refresh();
    try {
      if (verb === "approve") {
        await this.reread(); // Budgets fill with no news to the inbox.
        if (this.#isNews) return false;
        for (const { name } of this.request.must_state)
          answer[name] = this.#stated[name].value.trim() || null;
      }
      const path = `/v1/requests/${this.request.id}/${verb}`;
      this.#update(await this.#api.post(path, JSON.stringify(answer)));
      this.#reason.value = "";
      this.#reason.oninput();
      return true;
    } catch (error) {
      failure = error;
      await this.reread().catch(() => {});
      return false;
    } finally {
      [this.#busy, this.answeredAt] = [false, performance.now()];
      this.#turn++;
      this.#complain(failure);
      this.#settle();
    }
  }

  async #press(verb) {
    if (this.#isLocked) return;
    if (!(await this.answer(verb, this.#reason.value)) && !this.#isNews) return;
    (verb === "withdraw" ? this.element : this.#outcome).focus({ preventScroll: true });
    announce(verb === "withdraw" ? "Taken back." : this.#outcome.textContent);
  }

  get #isLocked() {
    return this.#busy || performance.now() < this.#settled;
  }

  get #isNews() {
    const isUnseen = (warning) => !this.#seen.includes(warning);
    return this.request.can_approve && call.warningsOf(this.request).some(isUnseen);
  }

  #settle() {
    this.#settled = performance.now() + SETTLING_MS;
    this.#refresh();
    setTimeout(() => this.#refresh(), SETTLING_MS + 20);
  }

  #complain(error) {
    fill(this.#trouble, error && problem(error.message));
    this.#trouble.dataset.passing =
      error && (error.status === 0 || error.status >= 500) ? "yes" : "";
  }

  #update(request) {
    const state = (it) =>
      [it.status, it.yeses, it.can_approve, it.can_reject, it.can_withdraw].join();
    const hasMoved = state(request) !== state(this.request);
    this.request = request;
    steadily(() => {
      if (hasMoved) this.#complain(null);
      if (hasMoved) this.#settle();
      else this.#refresh();
    });
    this.#onChange();
  }

  #draw() {
    const request = this.#call;
    const showAll = () => {
      this.#showsAll = true;
      this.#draw();
      this.#settle();
      this.element.focus({ preventScroll: true });
    };
    const size = counted(request.request_json?.length ?? 0, "character");
    const words = h("p", `This call is long: ${size}. It can be approved once it is shown.`);
    const offer = section(
      "Arguments",
      h("div.box.offer", words, button("Show the whole call", showAll)),
    );
    const erased = h("p.muted", "This call has ended, so its arguments are erased.");
    fill(this.#rest, [
      h(
        "div.body",
        facts(
          ["Asked by", request.agent],
          ["Acting for", request.acting_for],
          ["Target", request.target],
          ["Session", request.session],
          ["Held", moment(request.held_at)],
          [
            "Call",
            [
              h("a", { href: link(`inbox/${request.id}`) }, h("code", request.id)),
              " · ",
              h("a", { href: link("audit", { id: request.id }) }, "History"),
            ],
          ],
        ),
        !request.request_json ? erased : this.#showsAll ? call.callOf(request) : offer,
        request.masked &&
          h("p.hint", "Credentials are shown as [masked]. The call runs with them."),
        request.before && call.sessionOf(request.before),
        this.#now,
      ),
      h("footer", this.#asks, this.#reasonField, this.#actions, this.#answers, this.#trouble),
    ]);
  }

  /** Only what has changed is drawn again, so that focus and selected text survive. */
  #put(region, state, content) {
    if (this.#drawn.get(region) === JSON.stringify(state)) return;
    this.#drawn.set(region, JSON.stringify(state));
    fill(region, content());
  }

  #refresh() {
    const { request } = this;
    const { status, can_approve: mayApprove, can_withdraw: hasSaidYes } = request;
    const mayReject = request.can_reject && !hasSaidYes;
    const [tone, label, words] = standing(request);
    fill(this.#status, badge(tone, label));
    this.tick.disabled = status !== "held" || !(mayApprove || mayReject);
    this.tick.checked &&= !this.tick.disabled;
    if (!this.isOpen) return;
    if (this.isLive) this.#put(this.#now, request, () => nowOf(request));
    else this.#put(this.#now, status, () => call.groundsOf(this.#call, true));
    const lacking = mayApprove ? request.must_state : [];
    this.#put(this.#asks, lacking, () => lacking.map((lack) => this.#askFor(lack)));
    this.#put(this.#answers, [request.votes, status, hasSaidYes], () =>
      answersTo(request, this.me, this.#takeBack),
    );
    this.#put(this.#outcome, [words, this.#isNews], () =>
      this.#isNews
        ? [
            h("p.news", "This has changed: read it again."),
            button("Got it", () => this.markSeen(), ".quiet"),
          ]
        : words && h("p", words),
    );
    this.#reason.readOnly = !(mayApprove || mayReject || hasSaidYes);
    this.#reasonField.hidden = this.#reason.readOnly && !this.#reason.value;
    this.#reject.hidden = !mayReject;
    this.#approve.hidden = !mayApprove || this.#isNews;
    this.#approve.disabled = !this.#showsAll;
    // Not `disabled`, which would drop the keyboard's focus.
    for (const each of [this.#reject, this.#approve, this.#takeBack])
      each.ariaDisabled = String(this.#isLocked);
  }

  #askFor({ name, budgets, counted_in }) {
    const what = name === "amount" ? "Amount to charge" : "Pot to charge";
    const hint = `${budgets.join(", ")} cannot read this from the call, so an approval must state it.`;
    return field(counted_in ? `${what} (${counted_in})` : what, this.#stated[name], hint);
  }
}
