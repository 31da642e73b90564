"""The shapes of replies, for the OpenAPI document. Amounts are text, so nobody rounds them."""

from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import BaseModel, create_model

from capgate_kg.admission import records

Verdict = Literal["allow", "escalate", "deny"]


@cache
def _model(hint: Any) -> Any:
    """A type, with a model for each TypedDict in it: on Python 3.11, pydantic refuses those."""
    if is_typeddict(hint):
        fields: dict[str, Any] = {
            key: (_model(each), ... if key in hint.__required_keys__ else None)
            for key, each in get_type_hints(hint).items()
        }
        return create_model(hint.__name__, **fields)
    outer = {list: list, UnionType: Union, Union: Union}.get(get_origin(hint))
    return hint if outer is None else outer[tuple(map(_model, get_args(hint)))]  # type: ignore[index]


class Error(BaseModel):
    error: str
    code: str


class Finding(BaseModel, extra="allow"):
    code: str
    rule: str | None
    message: str


class Approver(BaseModel):
    name: str
    level: str


class Check(BaseModel):
    principal: str
    name: str
    passed: bool
    text: str
    code: str | None


class Remedy(BaseModel):
    text: str
    allows: bool
    changes: list[dict[str, Any]]
    alternatives: list[Any]
    turtle: str | None


class Decision(BaseModel):
    decision: Verdict
    agent: str
    capability: str
    required_level: str | None
    granted_level: str | None
    reasons: list[str]
    findings: list[Finding]
    approvers: list[Approver]
    policy: str
    note: str | None = None


class Explained(Decision):
    checks: list[Check] | None = None
    granted_through: list[list[str]] | None = None
    remedy: Remedy | None = None
    hint: str | None = None


class Admission(Decision):
    id: str
    status: Literal["allowed", "approved", "held", "not-held", "rejected", "denied"]
    approver: str | None = None
    reason: str | None = None


class Plan(_model(records.Plan)):  # type: ignore[misc]
    steps: list[Decision]


class AlwaysDenied(BaseModel):
    always_denied: bool


class Subject(BaseModel):
    id: str
    agent: str
    capability: str
    acting_for: str | None = None
    target: str | None = None
    amount: str | None = None
    unit: str | None = None


class HeldRequest(_model(records.HeldRequest)):  # type: ignore[misc]
    findings: list[Finding]
    approvers: list[Approver]
    can_approve: bool


class HeldRequests(_model(records.RequestPage)):  # type: ignore[misc]
    requests: list[HeldRequest]


Release = _model(records.Release)
Budgets = create_model("Budgets", budgets=_model(list[records.Meter]))


class Entry(Subject, extra="allow"):
    seq: int
    at: str
    event: str
    hash: str
    previous: str


class Audit(BaseModel):
    entries: list[Entry]
    next: int | None


class Able(Approver):
    kind: str
    decision: Verdict
    codes: list[str]
    reasons: list[str]


class WhoCan(BaseModel):
    principals: list[Able]


class Holding(BaseModel, extra="allow"):
    capability: str
    iri: str
    names: list[str]
    status: Literal["allowed", "conditional", "escalates", "denied"]
    limit: str | None
    unit: str | None
    terms: list[str]
    roles: list[str]


class WhatCan(BaseModel):
    agent: str
    kind: str
    level: str
    at: str
    active: bool
    valid: str | None
    acts_for: list[str]
    capabilities: list[Holding]
    prohibitions: list[dict[str, Any]]
    guardrails: list[dict[str, Any]]


class Hit(BaseModel):
    capability: str
    text: str
    score: float
    iris: list[str]


class Lookup(BaseModel):
    hits: list[Hit]


class Node(BaseModel):
    id: str
    kind: str
    name: str
    details: list[str]


class Edge(BaseModel):
    source: str
    target: str
    kind: str
    label: str


class Graph(BaseModel):
    nodes: list[Node]
    edges: list[Edge]
    matches: list[str]
    left_out: int
    total: int


class Me(BaseModel):
    kind: Literal["agent", "human", "host"]
    name: str
    acting_for: str | None
    level: str | None
    expires_at: str | None
    policy: str
    reload_error: str | None


class Health(BaseModel):
    status: Literal["ok"]


class Readiness(BaseModel):
    ready: bool
    policy: str
    reload: Literal["ok", "failed"]
    ledger: Literal["ok", "failed"]


class Evaluation(BaseModel):
    decision: bool
    context: dict[str, Any]


class Evaluations(BaseModel):
    evaluations: list[Evaluation]


class Search(BaseModel):
    results: list[dict[str, str]]
    page: dict[str, str | int]
