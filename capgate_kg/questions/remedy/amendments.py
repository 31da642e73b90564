"""What to add to the policy so that one principal is allowed one call."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import quote

from capgate_kg.conditions import Constant, Constraint, Context, Rule, read
from capgate_kg.conditions.condition import Condition, Selection
from capgate_kg.conditions.reads import Reads, of_test
from capgate_kg.decision.budgets import Books, UnknownLimit
from capgate_kg.decision.fold import Ruling, in_scope, weigh
from capgate_kg.decision.request import Request
from capgate_kg.graph.authority import Authority
from capgate_kg.policy.store import UNNAMED
from capgate_kg.questions.reach import is_usable
from capgate_kg.rules import Capability, Grant, Level, Principal, Resource, Standing
from capgate_kg.syntax.numbers import as_number
from capgate_kg.text import printable

_MAX_PINNED_VALUES = 20
_MAX_PINNED_LENGTH = 200
# What a level, a resource or another try at the request can cure.
_CURABLE = {"level-too-low", "resource-missing", "over-limit", "over-budget", "amount-missing"}


class Amendment(NamedTuple):
    """A new role for one principal, which makes `capability` usable."""

    principal: Principal
    capability: Capability
    is_held: bool = False
    is_new: bool = False
    level: Level | None = None
    resources: tuple[Resource, ...] = ()

    def applied(self, standing: Standing) -> Standing:
        """The standing that the amended policy would give."""
        others = [each for each in standing.grants if each.capability.iri != self.capability.iri]
        grants = [*others, Grant(self.capability, True, ())]
        grants.sort(key=lambda grant: grant.capability.iri)
        return standing._replace(grants=tuple(grants), scopes=None)


class Amender:
    """Finds amendments for one link of the chain."""

    def __init__(
        self, authority: Authority, standing: Standing, request: Request, books: Books
    ) -> None:
        assert standing.principal is not None
        self._authority, self._request, self._principal = authority, request, standing.principal
        self._held = bool(standing.grants)
        grants = standing.grants or self._offered()
        self.models = sorted(
            (
                weigh(grant, standing, self._principal, request, books)
                for grant in grants
                if grant.capability.dates is None or grant.capability.dates.include(request.at)
            ),
            key=self._distance,
        )
        """How the call fares under each capability that could serve, the nearest first."""
        self._from_nothing = not grants

    def _offered(self) -> tuple[Grant, ...]:
        """The capabilities that spell out this name, or else those that bound a family of names."""
        rules, name = self._authority.rules, self._request.capability
        covering = list(map(rules.capability, sorted(rules.all_names.find(name))))
        offered = [rule for rule in covering if name in rule.covers] or [
            rule
            for rule in covering
            if "*" not in rule.covers
            and (rule.when or rule.checks or rule.budgets or rule.limit_from)
        ]
        return self._authority.grants(self._principal, tuple(rule.iri for rule in offered))

    def _distance(self, ruling: Ruling) -> tuple[object, ...]:
        rule = _grant(ruling).capability
        outside = not in_scope(rule, self._principal, self._request)
        codes = {code for code, _, _ in ruling.faults}
        return outside, len(codes - _CURABLE), len(codes), rule.limit is None, rule.limit or 0

    def with_existing(self) -> Amendment | None:
        """The level and resources for a capability of the policy, if they open no other name."""
        for ruling in self.models:
            rule = (grant := _grant(ruling)).capability
            if not in_scope(rule, self._principal, self._request):
                return None
            if not _CURABLE.issuperset(code for code, _, _ in ruling.faults) or _lacks_limit(
                ruling
            ):
                return None
            level = None if grant.level_suffices else rule.level
            amendment = Amendment(self._principal, rule, self._held, False, level, grant.missing)
            if self._held and is_usable(grant):
                return amendment
            if not self._held and ruling.amount is not None and not rule.limited:
                continue  # It would answer a call for some amount with a grant of any.
            if _can_be_written(amendment) and self._opens_nothing_else(amendment):
                return amendment
        return None

    def _opens_nothing_else(self, amendment: Amendment) -> bool:
        name = self._request.capability
        if "*" in name or amendment.capability.covers != {name}:
            return False
        held = tuple(self._authority.capabilities_of(self._principal))
        rank = (amendment.level or self._principal.level).rank
        return not any(
            not is_usable(grant)
            and grant.capability.iri != amendment.capability.iri
            and grant.capability.level.rank <= rank
            and set(grant.missing) <= set(amendment.resources)
            for grant in self._authority.grants(self._principal, held)
        )

    def with_new(self) -> Amendment | None:
        """A capability for this name and amount alone, keeping every bound that the call meets."""
        request = self._request
        if "*" in request.capability or not _is_plain(request.capability):
            return None
        made = [self._unmodelled()] if self._from_nothing else map(self._modelled_on, self.models)
        for rule in filter(None, made):
            mark = repr((self._principal.iri, self._principal.roles, request.to_dict()))
            name = f"{request.capability[:60]}-grant"
            iri = f"urn:capgate:{sha256(mark.encode()).hexdigest()[:8]}:{quote(name, safe='')}"
            rule = rule._replace(iri=iri, name=name, covers=frozenset([request.capability]))
            amendment = Amendment(self._principal, rule, is_new=True)
            if _can_be_written(amendment) and all(map(_is_plain, rule.only_args or ())):
                return amendment
        return None

    def _unmodelled(self) -> Capability | None:
        request = self._request
        unit = None if request.amount is None else request.unit
        if unit is not None and not _is_plain(unit):
            return None
        return Capability(
            iri="",
            name="",
            covers=frozenset(),
            level=self._principal.level,
            requires=(),
            limit=request.amount,
            unit=unit,
            limited=request.amount is not None,
            amount_from=None,
            dates=None,
            when=(),
            checks=(),
            only_args=frozenset(request.args or ()) or None,
            budgets=(),
        )

    def _modelled_on(self, ruling: Ruling) -> Capability | None:
        rule = (grant := _grant(ruling)).capability
        request, own = self._request, self._principal.own
        if any(code in ("unit-mismatch", "amount-invalid") for code, _, _ in ruling.faults):
            return None
        unmet = [
            c
            for c in (*rule.when, *rule.checks)
            if c.test(Context(request, own, self._principal.iri)) is not True
        ]
        # The call's own values can stand in for no rule on the graph, the session or the clock.
        if not all(_is_of_the_call(each.reads) for each in unmet) or _lacks_limit(ruling):
            return None
        if rule.limit_from and not _is_of_the_call(of_test(rule.limit_from)) and _is_over(ruling):
            return None
        try:
            pins = {pin.rule_key: pin for each in unmet for pin in _pins(each.tree, request)}
        except ValueError:
            return None
        unit = rule.unit
        if ruling.amount is not None and unit is None:
            unit = request.unit
            if unit is not None and not _is_plain(unit):
                return None
        keeps_operand = rule.limit_from is not None and not _is_over(ruling)
        return rule._replace(
            limit_from=rule.limit_from if keeps_operand else None,
            level=rule.level if grant.level_suffices else self._principal.level,
            requires=tuple(each for each in rule.requires if each not in grant.missing),
            limit=rule.limit if ruling.amount is None or keeps_operand else ruling.amount,
            limited=rule.limited or ruling.amount is not None,
            unit=unit,
            when=(*(each for each in rule.when if each not in unmet), *pins.values()),
            checks=tuple(each for each in rule.checks if each not in unmet),
            only_args=rule.only_args and rule.only_args.union(request.args or ()),
        )


def _is_of_the_call(reads: Reads) -> bool:
    return not reads.graph and all(path.root in ("args", "facts") for path in reads.paths)


def _lacks_limit(ruling: Ruling) -> bool:
    return any(isinstance(compared, UnknownLimit) for _, _, compared in ruling.faults)


def _is_over(ruling: Ruling) -> bool:
    return any(code == "over-limit" for code, _, _ in ruling.faults)


def _pins(rule: Rule, request: Request) -> Iterator[Condition]:
    """Conditions that hold each value that `rule` tests to what this call has there.

    Raises ValueError for a value that is absent, or is not short and plain.
    """
    for part in rule.parts:
        yield from _pins(part, request)
    if rule.path is None:
        return
    values = read(rule.path, request)
    if values is None or len(values) > _MAX_PINNED_VALUES:
        raise ValueError("no few values to pin")
    if values:
        among = Constraint("oneOf", tuple(sorted(set(map(_constant, values)))))
        yield Selection(Rule("every" if rule.path.plural else "value", (), rule.path, (among,)))
    if rule.path.plural:
        count = (Constant.of(len(values)),)
        exactly = (Constraint("atLeast", count), Constraint("atMost", count))
        yield Selection(Rule("count", (), rule.path, exactly))


def _constant(value: object) -> Constant:
    if isinstance(value, bool) or (isinstance(value, str) and _is_plain(value)):
        return Constant.of(value)
    number = None if isinstance(value, str) else as_number(value)
    if number is None:
        raise ValueError("not a plain value")
    return Constant.of(number)


def _is_plain(text: str) -> bool:
    """Whether a reviewer would see all of this text for what it is."""
    return 0 < len(text) <= _MAX_PINNED_LENGTH and printable(text).strip() == text


def _can_be_written(amendment: Amendment) -> bool:
    """Other Turtle cannot refer to a blank node."""
    rule = amendment.capability
    iris = (amendment.principal.iri, rule.iri, rule.level.iri)
    return not any(iri.startswith(UNNAMED) for iri in iris)


def _grant(ruling: Ruling) -> Grant:
    assert ruling.grant is not None
    return ruling.grant
