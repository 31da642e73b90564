// How a held call stands now: its status, its answers so far, and who can still give one.

import { h } from "./dom.js";
import { counted, fromNow, moment } from "./format.js";
import { costsOf, groundsOf } from "./held-call.js";
import { people, section } from "./parts.js";

const approvers = ({ votes, approver }) =>
  votes
    .filter((yes) => yes.counts)
    .map((yes) => yes.approver)
    .join(" and ") || approver;
const ENDINGS = {
  approved: ["good", "Approved", (r) => `Approved by ${approvers(r)}. ${nextFor(r)}`],
  used: ["good", "Ran", (r) => `Approved by ${approvers(r)}, and it has run.`],
  rejected: ["bad", "Rejected", (r) => `Rejected by ${r.approver}.`],
  expired: ["plain", "Expired", () => "Its time ran out."],
  allowed: ["plain", "Ended", () => "The policy now allows this call."],
  denied: ["plain", "Ended", () => "The policy now denies this call."],
};

function nextFor({ decision_now: verdict, yeses, needed }) {
  if (verdict === "deny") return "It would now be denied all the same.";
  return yeses < needed ? "That is no longer enough." : "The agent may run it once.";
}

/** A tone, a label, and words to stand where Approve is not offered. */
export function standing(request) {
  const { status, yeses, needed } = request;
  if (status !== "held") {
    const [tone, label, words] = ENDINGS[status];
    return [tone, label, words(request)];
  }
  const tally = `${yeses} of ${counted(needed, "approval")}`;
  if (request.can_approve)
    return ["wait", needed > 1 ? tally : `Expires ${fromNow(request.expires_at)}`];
  if (request.can_withdraw) return ["calm", tally, `You said yes. It has ${tally}.`];
  return ["plain", "Not yours", "You cannot approve this call."];
}

export function nowOf(request) {
  const { status, approvers, votes, needed, expires_at: end } = request;
  const others = approvers.filter(
    ({ name }) => !votes.some((it) => it.counts && it.approver === name),
  );
  return [
    groundsOf(request),
    costsOf(status === "held" ? "What a yes will cost" : "What it will cost", [request]),
    status === "held" &&
      (!request.can_approve || needed > 1) &&
      section(
        needed > 1 ? `Who can approve (it takes ${needed})` : "Who can approve",
        others.length
          ? people(others)
          : h("p", `Nobody ${votes.length ? "else " : ""}in this policy can.`),
      ),
    h(
      "p.hint",
      status === "held" ? "It is held until " : "The approval lasts until ",
      moment(end),
      ".",
    ),
  ];
}

/** Each answer so far. `takeBack` is put beside the reader's own yes. */
export function answersTo(request, me, takeBack) {
  const { votes, status, approver, reason, answered_at: at, can_withdraw } = request;
  const line = (who, did, when, why, tool) =>
    h(
      "li",
      h(
        "div",
        h("strong", who),
        ` ${did} `,
        h("span.muted", moment(when)),
        why && h("p.said", why),
      ),
      tool,
    );
  return [
    votes.map((yes) => {
      const did = `${yes.presumed ? "was asked" : "said yes"}${yes.counts ? "" : " (it no longer counts)"}`;
      const isMine = can_withdraw && yes.approver === me.name;
      return line(yes.approver, did, yes.given_at, yes.reason, isMine && takeBack);
    }),
    status === "rejected" && line(approver, "said no", at, reason),
  ];
}
