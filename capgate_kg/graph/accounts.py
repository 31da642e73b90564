"""Which principal an account elsewhere belongs to."""

from pyoxigraph import Literal, NamedNode

from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import Principal


def with_login(authority: Authority, login: str) -> Principal | None:
    """A principal that has no `cg:login` signs in by its name."""
    if found := _owner(authority, "login", login):
        return found
    named = authority.principal(login)
    if named is None or select(authority.store, "logins", principal=NamedNode(named.iri)):
        return None
    return named


def with_slack_user(authority: Authority, user: str) -> Principal | None:
    return _owner(authority, "slackUser", user)


def _owner(authority: Authority, term: str, account: str) -> Principal | None:
    if not account.isprintable():  # Half of a surrogate pair cannot be a literal.
        return None
    rows = select(authority.store, "account", term=NamedNode(CG + term), account=Literal(account))
    return authority.principal_at(rows[0][0].value) if len(rows) == 1 else None
