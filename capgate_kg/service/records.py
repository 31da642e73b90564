"""What the routes return: the gate's own records, and the envelopes that the service adds."""

from typing import Any, Literal, NotRequired, TypedDict

from pydantic import with_config

from capgate_kg.admission import records
from capgate_kg.decision.admission import Status
from capgate_kg.decision.checks import Check
from capgate_kg.decision.fold import Verdict
from capgate_kg.gate.own_files import OwnFiles
from capgate_kg.graph.engine import Approver
from capgate_kg.ledger import records as ledger
from capgate_kg.questions.drawing import View
from capgate_kg.questions.drawing.bearing import Bearing
from capgate_kg.questions.lookup import Hit
from capgate_kg.questions.remedy.search import Remedy
from capgate_kg.questions.which import Listed
from capgate_kg.questions.who_can import Able


class Error(TypedDict):
    error: str
    code: str


@with_config(extra="allow")
class Finding(TypedDict):
    code: str
    rule: str | None
    message: str


class Decision(TypedDict):
    decision: Verdict
    agent: str
    capability: str
    required_level: str | None
    granted_level: str | None
    reasons: list[str]
    findings: list[Finding]
    approvers: list[Approver]
    policy: str
    note: NotRequired[str]


class Explained(Decision):
    checks: list[Check]
    granted_through: list[list[str]]
    remedy: Remedy | None
    hint: str | None


class Admission(Decision):
    id: str
    status: Status
    approver: NotRequired[str]
    reason: NotRequired[str]
    presumed: NotRequired[bool]
    approved_by: NotRequired[list[str]]
    awaits_record: NotRequired[bool]


class PlanStep(Decision):
    """With the fields of an admission if the call has been answered already."""

    id: NotRequired[str]
    status: NotRequired[Status]
    approved_by: NotRequired[list[str]]
    approver: NotRequired[str]
    reason: NotRequired[str]


class Plan(records.Plan):
    steps: list[PlanStep]  # type: ignore[misc]


class HeldRequest(records.HeldRequest):
    findings: list[Finding]  # type: ignore[misc]


class HeldRequests(records.RequestPage):
    requests: list[HeldRequest]  # type: ignore[misc]


class Done(TypedDict):
    ok: Literal[True]


class Sessions(TypedDict):
    sessions: list[records.SessionLine]


class Suspension(ledger.Suspension):
    can_resume: bool


class Suspensions(TypedDict):
    suspensions: list[Suspension]


class Grants(TypedDict):
    grants: list[records.LoanRecord]
    lendable: list[records.MayLend]


class Joined(TypedDict):
    session: str


class AlwaysDenied(TypedDict):
    always_denied: bool


class Budgets(TypedDict):
    budgets: list[records.Meter]


class Naming(TypedDict):
    capability: NotRequired[str]
    name: NotRequired[str]
    names: list[str]
    arguments: list[str]


class UserNames(TypedDict):
    capabilities: list[Naming]
    prohibitions: list[Naming]
    guardrails: list[Naming]


class Audit(TypedDict):
    entries: list[ledger.Entry]
    next: int | None
    total: NotRequired[int]


class Which(TypedDict):
    nodes: list[Listed]


class Filtered(TypedDict):
    allowed: list[bool]


class WhoCan(TypedDict):
    principals: list[Able]


class Lookup(TypedDict):
    hits: list[Hit]


class DrawnGraph(View):
    matches: list[str]
    exact: list[str]
    tools: list[str]
    bearing: Bearing | None
    policy: str
    left_out: int
    total: int


class Me(TypedDict):
    kind: ledger.TokenKind
    name: str
    acting_for: str | None
    machine: str | None
    level: str | None
    expires_at: str | None
    policy: str
    hears: bool  # Whether a rule reads the user's words.
    reload_error: str | None
    own_files: OwnFiles


class Health(TypedDict):
    status: Literal["ok"]


class Readiness(TypedDict):
    ready: bool
    policy: str
    reload: Literal["ok", "failed"]
    ledger: Literal["ok", "failed"]


class Evaluation(TypedDict):
    decision: bool
    context: dict[str, Any]


class Evaluations(TypedDict):
    evaluations: list[Evaluation]


class Search(TypedDict):
    results: list[dict[str, str]]
    page: dict[str, str | int]
