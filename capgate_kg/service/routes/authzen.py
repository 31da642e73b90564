"""The OpenID AuthZEN Authorization API 1.0. It asks, as `authorize` does, and writes nothing."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from fastapi import Response

from capgate_kg.decision.findings import Finding
from capgate_kg.decision.request import Request, by_anybody
from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.gate.listeners import LISTENERS, tell_listeners
from capgate_kg.questions.entities import with_key
from capgate_kg.rules import Principal
from capgate_kg.service import bodies, records, resources
from capgate_kg.service.authzen_requests import (
    PARTS,
    Json,
    action_of,
    as_object,
    facts_of,
    optional,
    page_of,
    part_of,
    request_of,
    subject_named,
)
from capgate_kg.service.bodies import MAX_EVALUATIONS, SEMANTICS, body
from capgate_kg.service.replies import Refusal, reply
from capgate_kg.service.routing import ANYONE, HOSTS, Visit, new_router, open_to
from capgate_kg.syntax import json_text
from capgate_kg.text import quoted

MAX_EXPANDED_BYTES = 16 * 2**20
"""Of a batch, with its defaults written out in every item."""

router = new_router("AuthZEN")

_ENDPOINTS = {
    "access_evaluation_endpoint": "/access/v1/evaluation",
    "access_evaluations_endpoint": "/access/v1/evaluations",
    "search_subject_endpoint": "/access/v1/search/subject",
    "search_resource_endpoint": "/access/v1/search/resource",
    "search_action_endpoint": "/access/v1/search/action",
}
_IS_HUMAN = {"agent": False, "human": True, "user": True}


@router.get("/.well-known/authzen-configuration", response_model=dict[str, str])
@open_to(ANYONE)
async def authzen_configuration(visit: Visit) -> Response:
    """Where the AuthZEN endpoints are."""
    base = f"{visit.scope['scheme']}://{visit.headers['host']}"
    endpoints = {key: base + path for key, path in _ENDPOINTS.items()}
    return reply({"policy_decision_point": base, **endpoints})


@router.post(
    "/access/v1/evaluation",
    response_model=records.Evaluation,
    openapi_extra=body(bodies.EVALUATION),
)
@open_to(HOSTS)
async def evaluation(visit: Visit) -> Response:
    """True only for allow. The context holds the verdict, the findings and the approvers."""
    return await visit.answer(visit.service.decisions, lambda: _evaluate(visit, request_of(visit)))


@router.post(
    "/access/v1/evaluations",
    response_model=records.Evaluations | records.Evaluation,
    openapi_extra=body(bodies.EVALUATIONS),
)
@open_to(HOSTS)
async def evaluations(visit: Visit) -> Response:
    """Several evaluations, in order and under one policy. The top-level parts are defaults."""
    return await visit.answer(
        visit.service.decisions, lambda: _evaluate_all(visit, request_of(visit))
    )


@router.post(
    "/access/v1/search/subject",
    response_model=records.Search,
    openapi_extra=body(bodies.SUBJECT_SEARCH),
)
@open_to(HOSTS)
async def search_subject(visit: Visit) -> Response:
    """The principals who are allowed the action."""
    visit.check_can_list()

    def work() -> object:
        asked, gate = request_of(visit), visit.gate
        kind = part_of(asked, "subject", "type")["type"]
        name, args = action_of(asked)
        call = _about(gate, by_anybody(name, None, None, args, facts_of(asked, "id")))
        holders = gate.authority.holders(name) if call else ()

        def allowed(who: str) -> object:
            return (
                call and _subject(gate, kind, who) and gate.decide(call.asked_by(who), gate.books)
            )

        names, page = page_of(asked, holders, allowed)
        return {"results": [{"type": kind, "id": name} for name in names], "page": page}

    return await visit.answer(visit.service.reviews, work)


@router.post(
    "/access/v1/search/resource",
    response_model=records.Search,
    openapi_extra=body(bodies.RESOURCE_SEARCH),
)
@open_to(HOSTS)
async def search_resource(visit: Visit) -> Response:
    """The nodes on which the subject is allowed the action. The type is their entity's class."""
    visit.check_can_list()

    def work() -> object:
        asked, gate = request_of(visit), visit.gate
        (kind, who), (name, args), facts = subject_named(asked), action_of(asked), facts_of(asked)
        of_type = facts["resource"]["type"]
        open_call = gate.open_call(Request(who, name, args=args, facts=facts))
        naming = gate.entities.of_name(name)
        ids = resources.candidates(naming, open_call) if _subject(gate, kind, who) else ()

        def allowed(id: str) -> object:
            call = _about(gate, with_key(open_call.call, resources.ID, id))
            return call and open_call.allows(call)

        found, page = page_of(asked, ids, allowed)
        return {"results": [{"type": of_type, "id": id} for id in found], "page": page}

    return await visit.answer(visit.service.reviews, work)


@router.post(
    "/access/v1/search/action",
    response_model=records.Search,
    openapi_extra=body(bodies.ACTION_SEARCH),
)
@open_to(HOSTS)
async def search_action(visit: Visit) -> Response:
    """The actions that the subject is allowed with no arguments. Patterns are left out."""
    visit.check_can_list()

    def work() -> object:
        asked, gate, authority = request_of(visit), visit.gate, visit.gate.authority
        (kind, who), facts = subject_named(asked), facts_of(asked, "id")
        principal = _subject(gate, kind, who)
        held = authority.capabilities_of(principal) if principal else []
        covered = {name for iri in held for name in authority.rules.capability(iri).covers}
        exact = [name for name in covered if "*" not in name]
        request = cache(lambda: Request(who, exact[0], args={}, facts=facts))

        def allowed(name: str) -> object:
            request().capability = name  # One request serves all, so its facts are copied once.
            try:
                call = _about(gate, request())
            except RequestError:  # The action needs arguments.
                return False
            return call and gate.decide(call, gate.books)

        names, page = page_of(asked, exact, allowed)
        return {"results": [{"name": name} for name in names], "page": page}

    return await visit.answer(visit.service.reviews, work)


def _about(gate: Gate, call: Request) -> Request | None:
    if not gate.engine.reads_graph:
        return call
    return resources.about(gate.entities.of_name(call.capability), call)


def _evaluate(visit: Visit, asked: Json) -> Json:
    gate, (kind, who), (name, args) = visit.gate, subject_named(asked), action_of(asked)
    request = _about(gate, Request(who, name, args=args, facts=facts_of(asked, "id")))
    report: Mapping[str, Any]
    if _subject(gate, kind, who) is None:
        words = f"the policy has no subject of the type {quoted(kind)} named {quoted(who)}"
        words += "" if kind in _IS_HUMAN else f" (the types are {', '.join(_IS_HUMAN)})"
        report = _denial("unknown-agent", words)
    elif request is None:
        of_type = quoted(asked["resource"]["type"])
        report = _denial("out-of-scope", f"{quoted(name)} is for no resource of the type {of_type}")
    else:
        if visit.service.facts is not None:
            call = {"agent": who, "capability": name, "args": request.args, "facts": request.facts}
            request = Request(**visit.with_facts(call, resource=asked["resource"]))
        decision = gate.decide(request, gate.books)
        report = gate.report(decision)
        if LISTENERS:
            tell_listeners("authzen", decision, request.at)
    verdict = report["decision"]
    visit.service.metrics.decided("authzen", verdict)
    grounds = {key: report[key] for key in ("reasons", "findings", "approvers")}
    context = {"verdict": verdict, **grounds, "policy": gate.policy.digest}
    return {"decision": verdict == "allow", "context": context}


def _denial(code: str, words: str) -> Json:
    findings = [Finding(code, None, words).to_dict()]
    return {"decision": "deny", "reasons": [words], "findings": findings, "approvers": []}


def _subject(gate: Gate, kind: str, name: str) -> Principal | None:
    """An id is scoped to its type: the service account alice is not the user alice."""
    principal = gate.authority.principal(name)
    return principal if principal and principal.is_human is _IS_HUMAN.get(kind) else None


def _evaluate_all(visit: Visit, asked: Json) -> Json:
    items = asked.get("evaluations")
    semantic = optional(asked, "options").get("evaluations_semantic", SEMANTICS[0])
    if semantic not in SEMANTICS:
        raise RequestError(f"evaluations_semantic must be one of {', '.join(SEMANTICS)}")
    if items is None or items == []:
        return _evaluate(visit, asked)
    if not isinstance(items, list):
        raise RequestError("evaluations must be a list")
    if len(items) > MAX_EVALUATIONS:
        raise Refusal(413, "too-large", f"a batch may have at most {MAX_EVALUATIONS:,} evaluations")
    defaults = {key: asked[key] for key in PARTS if key in asked}
    if len(json_text.dumps(defaults)) * len(items) > MAX_EXPANDED_BYTES:
        most = f"{MAX_EXPANDED_BYTES >> 20} MiB"
        raise Refusal(413, "too-large", f"the defaults, once for each item, come to over {most}")
    last = {"deny_on_first_deny": False, "permit_on_first_permit": True}.get(semantic)
    answers = []
    for item in items:
        try:
            answers.append(_evaluate(visit, {**defaults, **as_object(item, "an evaluation")}))
        except RequestError as error:
            fault = {"status": 400, "message": str(error)}
            answers.append({"decision": False, "context": {"error": fault}})
        if answers[-1]["decision"] is last:
            break
    return {"evaluations": answers}
