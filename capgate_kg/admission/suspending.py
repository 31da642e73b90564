"""Suspending under a policy, which checks the name and says who may."""

from typing import Literal

from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.decision.budgets import Books
from capgate_kg.decision.fold import judge
from capgate_kg.decision.request import Request, checked_name
from capgate_kg.errors import NotAnApprover, RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, suspensions
from capgate_kg.ledger.records import Suspension
from capgate_kg.rules import Principal, Standing
from capgate_kg.syntax.patterns import PatternSet
from capgate_kg.text import did_you_mean, quoted, shorten

Verb = Literal["suspend", "resume"]


def known(engine: Engine, name: str) -> Principal:
    """Raises RequestError: a misspelt name must not pass for somebody stopped, or served."""
    if (principal := engine.authority.principal(checked_name("name", name))) is None:
        hint = did_you_mean(name, engine.authority.principal_names())
        raise RequestError(
            f"the policy has no principal named {quoted(name)}{f' ({hint})' if hint else ''}"
        )
    return principal


def why_not(engine: Engine, books: Books, verb: Verb, name: str, by: str) -> str | None:
    """It takes the capability `capgate:suspend` or `capgate:resume`, but for one's own agents."""
    human, target = engine.authority.principal(by), engine.authority.principal(name)
    if human is None or not human.is_human:
        return "the policy has no human of that name"
    args = {"name": name, "kind": "human" if target is None or target.is_human else "agent"}
    decision = engine.decide(Request(by, f"capgate:{verb}", args=args), books)
    is_barred = decision.codes & {"suspended", "agent-inactive", "prohibited"}
    is_theirs = args["kind"] == "agent" and by in engine.parties(Request(name, verb))
    if verb == "suspend" and args["kind"] == "agent" and (decision or is_theirs) and not is_barred:
        return None
    if not decision:
        return "; ".join(decision.reasons)
    if all(
        _is_granted_by_name(each.standing, decision.request, books) for each in decision.rulings
    ):
        return None
    return f'that takes a capability that covers "capgate:{verb}" or "capgate:*", and not just "*"'


def _is_granted_by_name(standing: Standing, request: Request, books: Books) -> bool:
    """A wildcard that was written for tools must not undo a suspension, or lock people out."""
    grants = tuple(
        grant
        for grant in standing.grants
        if PatternSet(it for it in grant.capability.covers if it.startswith("capgate:")).matches(
            request.capability
        )
    )
    return judge(standing._replace(grants=grants, scopes=None), request, books).verdict == "allow"


def change(
    engine: Engine, ledger: Ledger, verb: Verb, name: str, by: str | None, reason: str | None
) -> Suspension:
    """With no `by`, it is done by an operator, who can write the ledger anyway."""
    name, by = checked_name("name", name), by if by is None else checked_name("by", by)

    def write() -> Suspension:
        with suspensions.changing(ledger) as transaction:
            if by is not None and (why := why_not(engine, OpenBooks(transaction), verb, name, by)):
                raise NotAnApprover(f"{shorten(by)} cannot {verb} {shorten(name)}: {why}")
            if verb == "suspend":
                return suspensions.suspend(transaction, name, by, reason, known(engine, name).iri)
            principal = engine.authority.principal(name)  # It may have left the policy since.
            iri = None if principal is None else principal.iri
            return suspensions.resume(transaction, name, by, reason, iri)

    with engine.one_reading():
        engine.refresh()
        return engine.apart(write)
