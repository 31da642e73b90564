"""The JSON Schemas of request bodies. They only describe: the gate's own parser checks."""

from typing import Any

from capgate_kg.admission.approvals import MAX_APPROVAL_DAYS
from capgate_kg.decision.steps import MAX_STEPS
from capgate_kg.decision.values import MAX_NAME_LENGTH
from capgate_kg.ledger.details import MAX_REASON_LENGTH

Schema = dict[str, Any]

_NAME: Schema = {"type": "string", "minLength": 1, "maxLength": MAX_NAME_LENGTH}
_FIELDS: dict[str, Schema] = {
    "agent": {**_NAME, "description": "An agent's token may leave it out."},
    "capability": _NAME,
    "amount": {"type": ["number", "string"], "minimum": 0, "pattern": r"^[0-9]+(\.[0-9]+)?$"},
    "unit": _NAME,
    "args": {"type": "object", "description": "The tool's arguments."},
    "facts": {"type": "object", "description": "What the host program knows."},
    "acting_for": {**_NAME, "description": "The user being served. Only a host chooses it."},
    "target": {**_NAME, "description": "Where the call runs. An approval serves there alone."},
    "at": {"type": "string", "format": "date-time"},
    "session": {**_NAME, "description": "The conversation's name. Only a host chooses it."},
    "history": {"type": "object", "description": "`said` and `calls`, in place of a session's."},
}


def body(schema: Schema, required: bool = True) -> Schema:
    """For a route's `openapi_extra`."""
    content = {"application/json": {"schema": schema}}
    return {"requestBody": {"required": required, "content": content}}


def _closed(properties: dict[str, Schema], *required: str) -> Schema:
    shape = {"type": "object", "properties": properties, "required": list(required)}
    return {**shape, "additionalProperties": False}


def _request(*left_out: str) -> Schema:
    return _closed({key: s for key, s in _FIELDS.items() if key not in left_out}, "capability")


QUESTION = _request()
CALL = _request("at", "history")
CALL["properties"]["will_record"] = {"type": "boolean", "default": True}
WHO_CAN = _request("agent", "target")
ALWAYS_DENIED = _request("amount", "unit", "args", "facts", "at", "target", "session", "history")
MAX_ITEMS = 10_000
WHICH_KEYS = ("agent", "capability", "acting_for", "args", "facts", "session")
WHICH = _request(*_FIELDS.keys() - WHICH_KEYS)
_ITEMS = {"type": "array", "maxItems": MAX_ITEMS, "description": "Keys, or objects of arguments."}
FILTER = _closed(
    {**_request("args", *_FIELDS.keys() - WHICH_KEYS)["properties"], "items": _ITEMS},
    *("capability", "items"),
)
PLAN = _closed(
    {
        "steps": {"type": "array", "items": QUESTION, "minItems": 1, "maxItems": MAX_STEPS},
        **{key: _FIELDS[key] for key in ("session", "history")},
    },
    "steps",
)
RELEASE = _closed({"id": {"type": "string"}}, "id")
_FLAG: Schema = {"type": "boolean", "default": False}
TELLING = _closed({"session": _NAME, "text": {"type": ["string", "null"]}}, "session", "text")
RECORDING = _closed(
    {"id": {"type": "string"}, "result": {}, "failed": _FLAG, "result_unknown": _FLAG}, "id"
)
JOINING = _closed({"agent": _FIELDS["agent"], "acting_for": _FIELDS["acting_for"], "renew": _FLAG})
SESSION = _closed({"session": _NAME}, "session")
REJECTION = _closed({"reason": {"type": ["string", "null"], "maxLength": MAX_REASON_LENGTH}})
_SECONDS = {"type": "number", "exclusiveMinimum": 0, "maximum": MAX_APPROVAL_DAYS * 86400}
_STATED = {"amount": _FIELDS["amount"], "per": _NAME}
APPROVAL = _closed({**REJECTION["properties"], "valid_for": _SECONDS, **_STATED})
SUSPENSION = _closed({"name": _NAME, **REJECTION["properties"]}, "name")
_LOAN = {"role": _NAME, "to": _NAME, "seconds": {"type": "number", "exclusiveMinimum": 0}}
GRANT = _closed({**_LOAN, **REJECTION["properties"]}, *_LOAN, "reason")


def _open(properties: dict[str, Schema], *required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


_PROPERTIES: Schema = {"properties": {"type": "object"}}
_PARTS: dict[str, Schema] = {
    "subject": _open({"type": _NAME, "id": _NAME, **_PROPERTIES}, "type", "id"),
    "action": _open({"name": _NAME, **_PROPERTIES}, "name"),
    "resource": _open({"type": _NAME, "id": _NAME, **_PROPERTIES}, "type", "id"),
    "context": {"type": "object"},
}
MAX_EVALUATIONS = 1000
MAX_PAGE = 1000
SEMANTICS = ("execute_all", "deny_on_first_deny", "permit_on_first_permit")
_PAGE = _open({"token": {"type": "string"}, "limit": {"type": "integer", "minimum": 0}})

EVALUATION = _open(_PARTS, "subject", "action", "resource")
EVALUATIONS = _open(
    {
        **_PARTS,
        "evaluations": {"type": "array", "items": _open(_PARTS), "maxItems": MAX_EVALUATIONS},
        "options": _open({"evaluations_semantic": {"enum": list(SEMANTICS)}}),
    }
)
SUBJECT_SEARCH = _open(
    {**_PARTS, "subject": _open({"type": _NAME}, "type"), "page": _PAGE},
    *("subject", "action", "resource"),
)
RESOURCE_SEARCH = _open(
    {**_PARTS, "resource": _open({"type": _NAME}, "type"), "page": _PAGE},
    *("subject", "action", "resource"),
)
ACTION_SEARCH = _open(
    {**{key: s for key, s in _PARTS.items() if key != "action"}, "page": _PAGE},
    *("subject", "resource"),
)
