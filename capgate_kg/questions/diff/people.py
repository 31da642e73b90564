"""Changes that no request shows by itself: what can be lent, and who counts as independent."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from pyoxigraph import Literal, NamedNode

from capgate_kg.graph.lending import lent_to_all
from capgate_kg.policy.vocabulary import CG
from capgate_kg.questions.diff.accounts import account_changes
from capgate_kg.questions.diff.chains import Comparison, Suspicion
from capgate_kg.questions.diff.doubts import Doubt, spending_doubts, verdict_doubts
from capgate_kg.questions.diff.holders import Holder
from capgate_kg.questions.diff.sides import ComparedPolicy
from capgate_kg.questions.diff.wording import describe
from capgate_kg.questions.words import loan_terms, some_of
from capgate_kg.rules import Lendable
from capgate_kg.syntax.times import describe_duration
from capgate_kg.text import shorten

_Change: TypeAlias = tuple[list[str], str, bool]  # The principals, the words, and whether sure.
_INDEPENDENT = NamedNode(f"{CG}independent"), Literal(True)


def people_changes(comparison: Comparison, widening: bool) -> Iterator[_Change]:
    """For a narrowing, the comparison's `new` side is the older policy."""
    new, old = comparison.new, comparison.old
    roles, former = new.authority.rules.lendable, old.authority.rules.lendable
    if roles or any(new.authority.store.quads_for_pattern(None, *_INDEPENDENT)):
        freed = [n for n in new.number if set(old.profiles.chain(n)) - set(new.profiles.chain(n))]
        verb = "no longer" if widening else "now"
        yield (
            freed,
            f"{verb} acts for one, which bears on who may approve for it or lend to it",
            False,
        )
    yield from account_changes(new, old, widening)
    for iri, role in roles.items():
        yield from _terms(new, old, role, former.get(iri), widening)
    kept = [iri for iri in roles if iri in former]
    for together in [[iri] for iri in kept] + [kept] * (len(kept) > 1):
        called = some_of([roles[iri].name for iri in together])
        for text, names in _on_loan(comparison, together, widening).items():
            yield names, f"with {called} on loan: {text}", False


def _terms(
    new: ComparedPolicy,
    old: ComparedPolicy,
    role: Lendable,
    former: Lendable | None,
    widening: bool,
) -> Iterator[_Change]:
    name, lenders = f"role {shorten(role.name)}", _lenders(new, role)
    if former is None:
        if role.lenders:
            terms = loan_terms(role).replace("can", "can now" if widening else "can no longer", 1)
            yield sorted(lenders or new.number), f"{name} {terms}", bool(lenders)
        return
    if role.longest > former.longest:
        times = [describe_duration(each.longest) for each in (former, role)]
        was, now = times if widening else reversed(times)
        yield (
            sorted(new.number if role.groups else lenders),
            f"{name}: cg:maxDuration was {was}, is now {now}",
            True,
        )
    before = _lenders(old, former)
    gained = [each for each, dates in lenders.items() if (each, dates) not in before.items()]
    yield (
        [each for each in gained if each not in before],
        (f"can {'now' if widening else 'no longer'} lend {name}"),
        True,
    )
    yield [each for each in gained if each in before], f"lends {name} in another period", False


def _lenders(version: ComparedPolicy, role: Lendable) -> dict[str, object]:
    """Their dates, by name."""
    humans = map(version.authority.principal_at, version.profiles.humans)
    return {each.name: each.dates for each in humans if not role.lenders.isdisjoint(each.roles)}


def _on_loan(comparison: Comparison, roles: list[str], widening: bool) -> dict[str, list[str]]:
    """What borrowers may gain, beyond what they gain anyway. One of each kind is compared."""
    new, old = comparison.new, comparison.old
    kinds: dict[object, list[str]] = defaultdict(list)
    for name, number in sorted(new.number.items()):
        kinds[number, old.number.get(name)].append(name)
    lent = lent_to_all(new.authority, roles), lent_to_all(old.authority, roles)
    found: dict[str, list[str]] = defaultdict(list)
    for names in kinds.values():
        name = names[0]
        if name not in old.number:
            found["is new, and can borrow" if widening else "is gone"] += names
            continue
        anyway = set(map(_key, _doubts(new.link(name), old.link(name))))
        now, was = new.borrowing(name, lent[0]), old.borrowing(name, lent[1])
        more = (
            Suspicion(it, now, was, "own") for it in _doubts(now, was) if _key(it) not in anyway
        )
        for text in {describe(each, comparison, widening) for each in more}:
            found[text] += names
    return found


def _doubts(new: Holder, old: Holder) -> list[Doubt]:
    return [*verdict_doubts(new, old, True), *spending_doubts(new, old, True)]


def _key(doubt: Doubt) -> object:
    return doubt.kind, doubt.pattern, doubt.held.rule.iri, doubt.restricted
