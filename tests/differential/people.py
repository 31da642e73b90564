"""Random joint capabilities, lendable roles, loans and suspensions."""

from datetime import datetime
from typing import NamedTuple

from capgate_kg.decision.roster import Loan, Roster
from capgate_kg.syntax.times import SECOND, instant_of
from tests.differential.model import NAMESPACE

_HOUR = 3600 * SECOND


class Entries(NamedTuple):
    """A loan is the ids of its role, borrower and lender, its age in hours, and its hours."""

    suspended: set = frozenset()
    loans: list = ()

    def roster(self, request, chain=None):
        now = instant_of(datetime.fromisoformat(request["at"]))
        loans = (
            Loan(*(NAMESPACE + each for each in ids), now - age * _HOUR, hours * _HOUR)
            for *ids, age, hours in self.loans
        )
        return Roster(frozenset(self.suspended), tuple(loans))


def add_people(rng, policy):
    for rule in policy.capabilities.values():
        rule.approvals = rng.choice([None, None, None, 2, 3])
        rule.independent = rng.choice([None, None, False, True])
    roles = _roles(policy)
    for role in roles:
        if rng.random() < 0.7:
            role.grantable_by = [each.id for each in roles if rng.random() < 0.7] or [role.id]
            role.max_hours = rng.choice([2, 4])
    return policy


def random_entries(rng, policy):
    roles, everyone = _roles(policy), policy.principals
    loans = [
        (
            *(rng.choice(among).id for among in (roles, everyone, everyone)),
            rng.choice([0, 0, 1, 2, 3]),
            rng.choice([2, 3, 8]),
        )
        for _ in range(rng.randint(0, 20) if roles else 0)
    ]
    return Entries({each.called for each in everyone if rng.random() < 0.05}, loans)


def _roles(policy):
    return [each for each in policy.holders.values() if each.kind == "Role"]
