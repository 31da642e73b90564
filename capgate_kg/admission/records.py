"""What the ledger's methods give, as JSON values. Amounts are text, so that nobody rounds them."""

from typing import Any, Literal, NotRequired, TypedDict

from capgate_kg.decision.fold import Verdict
from capgate_kg.graph.engine import Approver
from capgate_kg.ledger.held import HeldStatus

PAGE = 100
MAX_PAGE = 1000


class ToState(TypedDict):
    """Something that a budget needs and the call does not say, so that an approver must."""

    name: Literal["amount", "per"]
    budgets: list[str]
    counted_in: str | None  # The budgets' unit, or their path of `cg:per`.


class RecordedCall(TypedDict):
    """`args` and `result` are the start of the JSON of what was kept. None is unknown."""

    entry: int  # The number of its admit in the audit log.
    at: str
    agent: str
    capability: str
    status: str | None
    args: str | None
    result: str | None


class SessionLine(TypedDict):
    session: str
    status: Literal["active", "ended"]
    calls: int
    started_at: str
    active_at: str
    expires_at: str | None


class Overview(SessionLine):
    """With the latest messages and calls, oldest first."""

    said: list[str | None]  # None where the words were not kept.
    earlier: list[RecordedCall]


class GivenYes(TypedDict):
    approver: str
    reason: str | None
    presumed: bool
    given_at: str
    expires_at: str
    counts: bool  # False once it has lapsed, or its giver can no longer approve.


class Cost(TypedDict):
    """What running a held call would do to one pot."""

    budget: str
    name: str
    holder: str | None
    key: str | None
    own: bool  # Whether it pays only because the human who asks would approve.
    unit: str | None
    amount: str | None  # None until an approver states it.
    limit: str | None
    spent: str
    left_after: str | None  # Negative if it would be overspent.
    max_calls: int | None
    calls: int
    over: bool


class HeldRequest(TypedDict):
    id: str
    status: HeldStatus
    agent: str
    capability: str
    acting_for: str | None
    target: str | None
    session: str | None
    before: Overview | None  # What has happened in that session.
    amount: str | None
    unit: str | None
    args: dict[str, Any] | None
    facts: dict[str, Any] | None
    request_json: str | None
    masked: bool
    facts_read: list[str]
    decision_now: Verdict | None  # None once it has ended, or where no policy is at hand.
    findings: list[dict[str, Any]]
    costs: list[Cost]
    votes: list[GivenYes]
    yeses: int
    needed: int
    decisive: list[str]  # The approvers whose yes would be the last that it needs.
    approvers: list[Approver] | None  # None where no policy is at hand.
    must_state: list[ToState]
    held_at: str
    expires_at: str | None
    approver: str | None
    reason: str | None
    presumed: bool
    answered_at: str | None
    stated_amount: str | None
    stated_per: str | None
    can_approve: bool  # These three are about the human who asks, if one does.
    can_reject: bool
    can_withdraw: bool


class RequestPage(TypedDict):
    requests: list[HeldRequest]
    next: str | None  # The `after` of the next page, if there may be one.
    total: int  # How many wait, whoever can approve them.
    version: str


class Meter(TypedDict):
    budget: str
    name: str
    terms: str
    shared: bool
    holder: str | None
    per: str | None
    key: str | None
    window_seconds: float | None
    unit: str | None
    limit: str | None
    limit_from: str | None  # Where each call reads its limit. `limit` and `left` are then None.
    spent: str
    left: str | None
    max_calls: int | None
    calls: int
    calls_left: int | None
    room_at: str | None


class Plan(TypedDict):
    decision: Verdict
    steps: list[dict[str, Any]]
    approvers: list[Approver]
    policy: str


class LoanRecord(TypedDict):
    """A role on loan."""

    id: str
    role: str
    name: str  # The role's.
    to: str
    by: str
    reason: str | None
    granted_at: str
    expires_at: str
    void: str | None  # Why it does not count now, unless it does.


class MayLend(TypedDict):
    role: str
    name: str
    max_seconds: float


class Charged(TypedDict):
    budget: str
    holder: str
    pot: str
    amount: str


class Release(TypedDict):
    id: str
    agent: str
    capability: str
    acting_for: NotRequired[str]
    target: NotRequired[str]
    amount: NotRequired[str]
    unit: NotRequired[str]
    call: str
    charges: list[Charged]
