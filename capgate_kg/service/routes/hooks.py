"""Coding agents' hooks: the desk for `hook --server`, and Claude Code's own HTTP hook."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any, Literal, get_args

from fastapi import Response
from typing_extensions import TypedDict

from capgate_kg.adapters.hook.desk import Desk
from capgate_kg.adapters.hook.events import ATTENDED, Moment, read_event
from capgate_kg.adapters.hook.facts import FACTS
from capgate_kg.adapters.hook.notices import Notice, Reply, Reporter, repository_of
from capgate_kg.adapters.hook.tools import MAX_CALLS
from capgate_kg.decision.request import checked_fields, checked_name
from capgate_kg.errors import RequestError
from capgate_kg.ledger.digests import digest_of
from capgate_kg.service.bodies import body
from capgate_kg.service.edge import LOOPBACK_NAMES, host_name
from capgate_kg.service.replies import Refusal, forbidden, log, reply
from capgate_kg.service.routing import SIGNED_IN, Visit, new_router, open_to

router = new_router("Hooks")

_NAMES = ("agent", "acting_for", "approver", "session", "target", "call", "unprompted")
_FIELDS: dict[str, Any] = {
    "moment": {"enum": list(get_args(Moment))},
    **{key: {"type": ["string", "null"]} for key in _NAMES},
    **{key: {"type": "string"} for key in ("input", "tool")},
    **{key: {"type": "boolean"} for key in ("subagent", "private", "relayed")},
    "calls": {"type": "array", "items": {"type": "object"}, "maxItems": MAX_CALLS},
    "unrefused": {"type": "array", "items": {"type": "string"}},
    "content": {},
}
_NOTICE = {"type": "object", "properties": _FIELDS, "required": ["moment"]}
_KINDS = {"string": str, "boolean": bool, "array": list}


class HookReply(TypedDict):
    decision: Literal["pass", "ask", "deny"]
    reason: str


class HookOutput(TypedDict, total=False):
    hookSpecificOutput: dict[str, str]
    systemMessage: str


@router.post("/v1/hook", response_model=HookReply, openapi_extra=body(_NOTICE))
@open_to(SIGNED_IN)
async def hook(visit: Visit) -> Response:
    """What `capgate-kg hook --server` sends for each of its host's events."""

    def work() -> HookReply:
        answer = _answer(visit, _checked(visit.parsed()))
        return {"decision": answer.decision, "reason": answer.reason}

    return await visit.answer(visit.service.writes, work)


@router.post(
    "/hooks/claude-code", response_model=HookOutput, openapi_extra=body({"type": "object"})
)
@open_to(SIGNED_IN)
async def claude_code(visit: Visit) -> Response:
    """Claude Code's HTTP hook, for a service on the same machine.

    The query may give `agent`, `acting_for` and `approver`. Claude Code runs a tool after a reply
    that is no success, so a call that cannot be judged gets a denial.
    """
    who = {key: visit.query_params.get(key) for key in ("agent", "acting_for", "approver")}
    # Headers can quote Claude Code's own environment, which lacks what it sets for commands.
    entry, version = (visit.headers.get(f"x-claude-{key}", "") for key in ("entrypoint", "version"))
    told = {"CLAUDE_CODE_ENTRYPOINT": entry, "AI_AGENT": version}
    if entry == "cli" and version.startswith("claude-code_"):
        told[ATTENDED] = "1"
    is_before = True

    def work() -> Mapping[str, Any]:
        nonlocal is_before
        event = read_event(visit.content, told)
        is_before = event.moment in ("before", "preview")
        if not _is_from_here(visit):
            raise forbidden("the HTTP hook sees only the service's own disk: use hook --server")
        if not (event.transcript or "").endswith(f"/{event.session}.jsonl"):
            event = event._replace(transcript=None)
        project = event.cwd and repository_of(event.cwd)
        caller = visit.caller
        reporter = Reporter(
            lambda notice: _answer(visit, notice | who),
            visit.service.own_files,
            {} if caller.kind == "host" or caller.machine else None,
            guards_service=True,
        )
        return reporter.report(event, project).to_dict(event.host)

    try:
        return await visit.answer(visit.service.writes, work)
    except (RequestError, Refusal) as error:
        why = str(error)
    except Exception:  # noqa: BLE001 - Whatever failed, the call must not run.
        log.exception("a hook's event failed")
        why = "the service failed: see its log"
    failure = Reply("deny" if is_before else "pass", f"capgate-kg: {why}")
    return reply(failure.to_dict("Claude Code"))


def _answer(visit: Visit, notice: Notice) -> Reply:
    """A host speaks for anybody, and a machine for its own agent, user, sessions and projects."""
    caller, gate, approver = visit.caller, visit.gate, notice.get("approver")
    named = {key: notice[key] for key in ("agent", "acting_for") if notice.get(key) is not None}
    who = caller.as_call(named)
    user = who.get("acting_for")
    desk = Desk(gate, checked_name("agent", who.get("agent")), user, None, caller.kind == "host")
    if visit.service.facts is not None:
        desk = desk._replace(facts_from=visit.service.facts.about)
    given = {key for call in notice.get("calls", ()) for key in call.get("facts") or ()}
    if approver is not None and (caller.machine is None or approver != user):
        raise forbidden("--approver takes a token made with --machine, and must be its user")
    if caller.machine is not None:
        if not given <= set(FACTS):
            raise forbidden(f"a machine's token may supply only the facts {', '.join(FACTS)}")
        own = f"{caller.machine}-{digest_of([caller.name, user, caller.machine])[:16]}"
        notice = notice | {"target": f"{own}:{notice.get('target') or ''}"}
        notice["session"] = notice.get("session") and f"{own}:{notice['session']}"
        desk = desk._replace(approver=user)
    elif caller.kind != "host":
        if given:
            raise forbidden("only a host's or a machine's token may supply facts")
        notice, desk = visit.in_own_session(notice), desk._replace(follows=False)
    answer = desk.answer(notice)
    if notice["moment"] == "before":
        visit.service.metrics.decided("admit", answer.verdict)
    return answer


def _checked(given: object) -> Notice:
    named = {"agent": None, **given} if isinstance(given, dict) else given
    notice = dict(checked_fields(named, tuple(_FIELDS)))
    if notice.get("moment") not in get_args(Moment):
        raise RequestError(f"moment must be one of {', '.join(get_args(Moment))}")
    for key, value in notice.items():
        if key in _NAMES and value is not None:
            checked_name(key, value)
        elif (kind := _KINDS.get(str(_FIELDS[key].get("type")))) and not isinstance(value, kind):
            raise RequestError(f"{key} must be of the type {_FIELDS[key]['type']}")
    for call_id in notice.get("unrefused", ()):
        checked_name("unrefused", call_id)
    calls = notice.get("calls", ())
    if notice["moment"] in ("before", "preview") and not 0 < len(calls) <= MAX_CALLS:
        raise RequestError(f"calls must be a list of 1 to {MAX_CALLS}")
    for call in calls:
        checked_name("tool", checked_fields(call, ("tool", "args", "facts")).get("tool"))
        if not isinstance(call.get("args"), dict) or not isinstance(call.get("facts") or {}, dict):
            raise RequestError("a call's args and facts must be objects")
    return notice


def _is_from_here(visit: Visit) -> bool:
    is_relayed = "x-forwarded-for" in visit.headers or "forwarded" in visit.headers
    is_near = visit.client is not None and ip_address(visit.client.host).is_loopback
    return is_near and not is_relayed and host_name(visit.headers["host"]) in LOOPBACK_NAMES
