"""Changes to who can sign in as whom, and to the groups that bring a role."""

from collections.abc import Iterator

from pyoxigraph import NamedNode

from capgate_kg.graph.lending import lent_to_all
from capgate_kg.graph.sparql import select
from capgate_kg.policy.vocabulary import CG
from capgate_kg.questions.diff.sides import ComparedPolicy
from capgate_kg.text import quoted, shorten


def account_changes(
    new: ComparedPolicy, old: ComparedPolicy, widening: bool
) -> Iterator[tuple[list[str], str, bool]]:
    """As `people_changes`. Anybody may be in a group."""
    can = "can now" if widening else "can no longer"
    for term, verb in (("login", "sign in"), ("slackUser", "answer in Slack")):
        now, was = _accounts(new, term), _accounts(old, term)
        if term == "login":  # With none, a principal goes by its name.
            now |= {(name, name) for name in _names(was) - _names(now)}
            was |= {(name, name) for name in _names(now) - _names(was)}
        for name, account in sorted(now - was):
            if name in new.number and name in old.number:
                yield [name], f"{can} {verb} as {quoted(account)}", True
    for role, group in _groups_only_in(new, old):
        name = shorten(new.authority.rules.lendable[role].name)
        yield sorted(new.number), f"{can} get role {name} from group {quoted(group)}", False
    for role, group in _groups_only_in(old, new):
        name, lent = old.authority.rules.lendable[role].name, lent_to_all(old.authority, [role])
        bound = [
            each.name
            for each in filter(None, map(old.authority.principal, sorted(old.number)))
            if lent.restrictions_of(each) != old.authority.restrictions_of(each)
        ]
        verb = "is no longer" if widening else "is now"
        yield bound, f"in group {quoted(group)}, {verb} bound as role {shorten(name)} is", False


def _accounts(version: ComparedPolicy, term: str) -> set[tuple[str, str]]:
    rows = select(version.authority.store, "account", term=NamedNode(CG + term))
    return {(version.authority.principal_at(node.value).name, it.value) for node, it in rows}


def _names(accounts: set[tuple[str, str]]) -> set[str]:
    return {name for name, _ in accounts}


def _groups_only_in(one: ComparedPolicy, other: ComparedPolicy) -> list[tuple[str, str]]:
    ours, theirs = (
        {(it.iri, group) for it in each.authority.rules.lendable.values() for group in it.groups}
        for each in (one, other)
    )
    return sorted(ours - theirs)
