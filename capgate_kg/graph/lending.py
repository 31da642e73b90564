"""Lent roles: which loans the policy permits, and who holds what while they last."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from pyoxigraph import NamedNode

from capgate_kg.decision.roster import GROUP, Loan, Roster
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.rules import Lendable, Principal

EVERYONE = ""
"""In place of a borrower's IRI."""

_MEMO_SIZE = 8
_CHAINS_MEMO_SIZE = 1024
_Loans = frozenset[tuple[str, str]]  # Each is a borrower's IRI and a role's.


def why_not_lend(role: Lendable, lender: Principal, roster: Roster, at: int) -> str | None:
    """The lender must come from the policy's own authority, so that no loan is lent on."""
    if not lender.is_human or role.lenders.isdisjoint(lender.roles):
        return f"the policy does not let {lender.name} lend {role.name}"
    if lender.dates is not None and not lender.dates.include(at):
        return f"{lender.name} is not valid at this time"
    return f"{lender.name} is suspended" if roster.suspends(lender) else None


def why_void(authority: Authority, loan: Loan, roster: Roster, at: int) -> str | None:
    """Why a loan does not count at some time, unless it does."""
    role = authority.rules.lendable.get(loan.role)
    if role is None:
        return "the policy does not let this role be lent"
    if at >= loan.start + min(loan.lasts, role.longest):
        return "its time is up"
    try:
        link = authority.principal_at(loan.borrower)
        if loan.lender.startswith(GROUP):
            is_mapped = loan.lender.removeprefix(GROUP) in role.groups
            return None if is_mapped else "the policy no longer gives that group this role"
        lender = authority.principal_at(loan.lender)
    except LookupError:
        return "the policy no longer has its lender or its borrower"
    while link.iri != lender.iri:
        if link.acts_for is None:
            return why_not_lend(role, lender, roster, at)
        link = authority.principal_at(link.acts_for)
    return "nobody lends a role to themselves, or to one who acts for them"


def with_loans(authority: Authority, roster: Roster, at: int) -> Authority:
    return lent(authority, _counting(authority, roster, at))


def for_one_chain(authority: Authority, roster: Roster, at: int) -> Authority:
    """With the loans of one call's chain, so that nobody else's loan empties its memos."""
    loans = _counting(authority, roster, at)
    return _remembered(authority, loans, authority.lent_to_chains, _CHAINS_MEMO_SIZE)


def lent(authority: Authority, loans: _Loans) -> Authority:
    return _remembered(authority, loans, authority.lent, _MEMO_SIZE)


def _counting(authority: Authority, roster: Roster, at: int) -> _Loans:
    counting = (each for each in roster.loans if why_void(authority, each, roster, at) is None)
    return frozenset((each.borrower, each.role) for each in counting)


def _remembered(
    authority: Authority, loans: _Loans, memo: dict[object, Authority], size: int
) -> Authority:
    if not loans:
        return authority
    if (found := memo.get(loans)) is None:
        if len(memo) >= size:
            memo.clear()
        found = memo[loans] = LentAuthority(authority, loans)
    return found


def lent_to_all(authority: Authority, roles: Iterable[str]) -> Authority:
    return lent(authority, frozenset((EVERYONE, role) for role in roles))


class LentAuthority(Authority):
    """As another, but borrowers also hold what their lent roles hold, and are bound as they are."""

    def __init__(self, own: Authority, loans: Iterable[tuple[str, str]]) -> None:
        if isinstance(own, LentAuthority):
            loans = [*own._loans, *loans]
            own = own._own
        self._loans: list[tuple[str, str]] = sorted(loans)
        self._start(own.store, own.rules, own.reader)
        self._own: Authority = own
        self._borrowed: dict[str, list[str]] = defaultdict(list)
        for borrower, role in self._loans:
            self._borrowed[borrower].append(role)
        self._to_all = self._borrowed.pop(EVERYONE, [])

    def route(self, principal: Principal, capability: str) -> list[str]:
        own = self._own.principal_at(principal.iri)
        if capability not in self.capabilities_of(own):
            for role in (it for it in self._lent_to(principal.iri) if it in principal.roles):
                if capability in self.rules.held_by_role(role):
                    return [role]
                below = self.reader.brought_by(role).roles
                if any(capability in self.rules.held_by_role(each) for each in below):
                    return [role, *super().route(own._replace(iri=role), capability)]
        return super().route(own, capability)

    def borrowers(self) -> list[Principal]:
        return list(map(self.principal_at, self._borrowed))

    def _lent_to(self, principal: str) -> list[str]:
        return [*self._borrowed.get(principal, ()), *self._to_all]

    def _read_principal(self, node: NamedNode) -> Principal | None:
        return self.reader.read(node, self._lent_to(node.value))

    def _bound_as(self, principal: Principal) -> Hashable:
        """A lent role spares nobody, so having the same roles is not enough."""
        return principal.iri

    def _read_binding(self, principal: str) -> frozenset[str]:
        node = NamedNode(principal)
        return super()._read_binding(principal) | {
            restriction.value
            for role in self._lent_to(principal)
            for (restriction,) in select(
                self.store, "binding-lent", principal=node, role=NamedNode(role)
            )
        }

    def _read_holders(self, capabilities: tuple[str, ...], humans_only: bool) -> tuple[str, ...]:
        borrowers = {
            each.name
            for each in self.borrowers()
            if (each.is_human or not humans_only)
            and not set(capabilities).isdisjoint(self.capabilities_of(each))
        }
        return tuple(sorted({*super()._read_holders(capabilities, humans_only), *borrowers}))
