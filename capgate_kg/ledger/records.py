"""What the ledger gives to its callers, as JSON. Amounts are text, so that nobody rounds them."""

from typing import Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict  # Pydantic refuses that of Python 3.11.

TokenKind: TypeAlias = Literal["agent", "human", "host"]


class TokenRecord(TypedDict):
    id: str
    kind: TokenKind
    name: str
    acting_for: str | None
    machine: NotRequired[str | None]
    status: Literal["active", "expired", "revoked"]
    created_at: str
    expires_at: str | None
    revoked_at: str | None


class Suspension(TypedDict):
    name: str
    by: str | None  # None for an operator, who is whoever can write the ledger.
    reason: str | None
    suspended_at: str


class LoggedFinding(TypedDict):
    code: str
    rule: str | None
    message: NotRequired[str]


class LoggedCharge(TypedDict):
    budget: str
    holder: str
    pot: str
    amount: str


class Entry(TypedDict):
    """One entry of the audit log. docs/audit.md says which events have which fields."""

    at: str
    seq: int
    event: str
    id: str
    agent: str
    capability: str
    acting_for: NotRequired[str]
    amount: NotRequired[str]
    unit: NotRequired[str]
    call: NotRequired[str]
    policy: NotRequired[str]
    decision: NotRequired[Literal["allow", "escalate", "deny"]]
    status: NotRequired[str]
    would: NotRequired[Literal["allow", "escalate", "deny"]]
    grant: NotRequired[str]
    findings: NotRequired[list[LoggedFinding]]
    values: NotRequired[dict[str, list[str]]]
    charges: NotRequired[list[LoggedCharge]]
    clock: NotRequired[str]
    approver: NotRequired[str]
    reason: NotRequired[str | None]
    expires_at: NotRequired[str]
    was: NotRequired[str]
    token: NotRequired[TokenRecord]
    target: NotRequired[str]
    session: NotRequired[str]
    owner: NotRequired[str]
    stated_amount: NotRequired[str]
    approvers: NotRequired[list[str]]
    role: NotRequired[str]
    entries: NotRequired[list[int]]
    sealed: NotRequired[str]
    erased: NotRequired[bool]
    previous: str
    hash: str


class Head(TypedDict):
    entries: int
    head: str


class Verification(Head):
    ok: bool
    problem: str | None
