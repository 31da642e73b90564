"""What the audit log says of a policy: grants that nobody used, and asking that changes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypedDict

from capgate_kg.graph.authority import Authority
from capgate_kg.ledger.records import Entry

LEAST_APPROVALS = 3

_ANSWERS = {"approval": "yes", "rejection": "no", "asked": "no", "withdrawal": "waiting"}
"""A prompt whose answer the gate never saw is no yes."""


class UnusedGrant(TypedDict):
    capability: str
    iri: str
    holders: list[str]


class AlwaysApproved(TypedDict):
    agent: str
    capability: str
    codes: list[str]
    approved: int
    approvers: list[str]


class RuleUse(TypedDict):
    calls: int
    first: str | None
    unused_grants: list[UnusedGrant]
    always_approved: list[AlwaysApproved]


def usage(
    authority: Authority, log: Iterable[Entry], is_ours: Callable[[str, str], bool]
) -> RuleUse:
    """`is_ours` takes an entry's agent and owner, since policies can share a ledger."""
    calls, first = 0, None
    used: set[str] = set()
    escalations: dict[str, tuple[str, str, tuple[str, ...]]] = {}
    answers: dict[str, tuple[str, str]] = {}
    for entry in log:
        event, id, status = entry["event"], entry["id"], entry.get("status")
        if event in ("admit", "observation"):
            if not is_ours(entry["agent"], entry.get("owner") or entry.get("grant", "")):
                continue
            calls, first = calls + 1, first or entry["at"]
            if status not in ("denied", "rejected"):
                used |= _drawn_on(authority, entry)
            if status == "held":
                codes = tuple(sorted({finding["code"] for finding in entry.get("findings", ())}))
                escalations[id] = entry["agent"], entry["capability"], codes
        elif event == "expiry":
            answers.setdefault(id, ("no", ""))
        elif event in _ANSWERS and not (event == "approval" and status == "held"):
            answers[id] = _ANSWERS[event], entry.get("approver") or answers.get(id, ("", ""))[1]
    by_kind = defaultdict(list)
    for id, kind in escalations.items():
        if id in answers and answers[id][0] != "waiting":
            by_kind[kind].append(answers[id])
    approved = [
        AlwaysApproved(
            agent=agent,
            capability=capability,
            codes=list(codes),
            approved=len(given),
            approvers=sorted({name for _, name in given if name}),
        )
        for (agent, capability, codes), given in sorted(by_kind.items())
        if len(given) >= LEAST_APPROVALS and all(answer == "yes" for answer, _ in given)
    ]
    unused = _unused(authority, used) if calls else []
    return RuleUse(calls=calls, first=first, unused_grants=unused, always_approved=approved)


def _drawn_on(authority: Authority, entry: Entry) -> set[str]:
    """The log names the caller's grant alone, so for others, any that covers the call counts."""
    names = filter(None, (entry["agent"], entry.get("acting_for"), entry.get("approver")))
    own, *others = (
        {grant.capability.iri for grant in standing.grants}
        for name in names
        for standing in authority.chain(name, entry["capability"])
    )
    return ({entry["grant"]} if entry.get("grant") in own else own).union(*others)


def _unused(authority: Authority, used: set[str]) -> list[UnusedGrant]:
    """Of agents. A human's grant may be there only to approve with."""
    holders = defaultdict(list)
    for name in sorted(authority.principal_names()):
        if (principal := authority.principal(name)) is not None and not principal.is_human:
            for iri in set(authority.capabilities_of(principal)) - used:
                holders[iri].append(name)
    return [
        UnusedGrant(capability=authority.rules.capability(iri).name, iri=iri, holders=names)
        for iri, names in sorted(holders.items())
    ]
