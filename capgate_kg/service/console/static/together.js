// Answering several calls at once, with all that each one holds in view.

import { announce, fill, h } from "./dom.js";
import { amount, counted } from "./format.js";
import { callOf, costsOf, groundsOf, isLong, sessionOf } from "./held-call.js";
import { badge, button, facts, field, input, problem, SETTLING_MS } from "./parts.js";

function whyLeftOut(request) {
  if (!request.can_approve) return "You cannot approve this one";
  if (isLong(request)) return "Too long: approve it by itself";
  return request.must_state.length ? "Needs more: approve it by itself" : null;
}

function summary(request) {
  const why = whyLeftOut(request);
  return h(
    "section.body",
    h(
      "div.title",
      h("h3", request.capability),
      request.amount != null && amount(request.amount, request.unit),
      why && badge("plain", why),
    ),
    facts(
      ["Asked by", request.agent],
      ["Acting for", request.acting_for],
      ["Target", request.target],
      ["Call", h("code", request.id)],
    ),
    request.request_json && !isLong(request) && callOf(request),
    request.masked && h("p.hint", "Credentials are shown as [masked]. The call runs with them."),
    request.before && sessionOf(request.before),
    groundsOf(request),
  );
}

export async function answerTogether(page, cards, onDone) {
  const dialog = h("dialog.card.together", {
    "aria-label": "Answer several calls",
    onclose: () => dialog.remove(),
  });
  const cancel = button("Cancel", () => dialog.close());
  page.append(dialog);
  dialog.showModal();
  try {
    await Promise.all(cards.map((card) => card.reread()));
  } catch (error) {
    return fill(dialog, h("div.body", problem(error.message), cancel));
  }
  for (const card of cards) card.markSeen();
  const reason = input("reason", { spellcheck: "true", autocapitalize: "sentences" });
  const approvable = cards.filter((card) => !whyLeftOut(card.request));
  const rejectable = cards.filter((card) => card.request.can_reject);
  const controls = h("fieldset.buttons", { disabled: true });

  async function answer(verb, chosen) {
    controls.disabled = true;
    const failed = [];
    for (const card of chosen) {
      if (await card.answer(verb, reason.value)) card.tick.checked = false;
      else failed.push(card);
    }
    dialog.close();
    for (const card of failed) card.setOpen(true);
    const words = `${verb === "approve" ? "Approved" : "Rejected"} ${chosen.length - failed.length} of ${counted(cards.length, "call")}.`;
    announce(words);
    onDone(words);
    failed[0]?.element.focus();
  }

  const offer = (label, verb, chosen, style) =>
    chosen.length > 0 && button(`${label} ${chosen.length}`, () => answer(verb, chosen), style);
  fill(controls, [
    cancel,
    offer("Reject", "reject", rejectable, ".danger"),
    offer("Approve", "approve", approvable, ".primary"),
  ]);
  const title = h("h2", { tabindex: -1 }, `Answer ${counted(cards.length, "call")}`);
  fill(dialog, [
    h("header.body", title),
    cards.map((card) => summary(card.request)),
    // After the last call, so that the way to the buttons leads past every one.
    h(
      "footer.body",
      costsOf(
        "What approving them will cost",
        approvable.map((card) => card.request),
      ),
      field("Reason for all (optional)", reason),
      controls,
    ),
  ]);
  title.focus();
  setTimeout(() => (controls.disabled = false), SETTLING_MS);
}
