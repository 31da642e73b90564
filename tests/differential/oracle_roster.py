"""The naive ledger's clock, log, suspensions and loans."""

from dataclasses import dataclass
from datetime import UTC, datetime

from tests.differential import oracle
from tests.differential.model import Group

HOUR = 3600
DAY = 24 * HOUR
REFUSED = "refused"


@dataclass
class Loan:
    role: str
    borrower: str
    lender: str | Group
    start: int
    seconds: int
    is_revoked: bool = False

    def left(self, now):
        return 0 if self.is_revoked else max(self.start + self.seconds - now, 0)


class NaiveRoster:
    """`loans` are those that humans made, and `memberships` those that sign-ins brought."""

    def __init__(self, now):
        self.now, self.log, self.suspended, self.loans, self.memberships = now, [], set(), [], []

    def suspend(self, policy, name):
        self.suspended.add(name)
        return self._logged("suspension")

    def resume(self, policy, name):
        if name not in self.suspended:
            return REFUSED
        self.suspended.remove(name)
        return self._logged("resumption")

    def grant(self, policy, role, borrower, seconds, lender):
        terms, asked = (role, borrower, lender, 0, seconds / HOUR), {"at": self._at()}
        is_short = seconds <= (policy.holders[role].max_hours or 0) * HOUR
        if not (is_short and oracle.counts(policy, asked, terms, self._people())):
            return REFUSED
        self.loans.append(Loan(role, borrower, lender, self.now, seconds))
        return self._logged("grant")

    def revoke(self, policy, place):
        return self._end(self.loans[place]) if self.loans[place].left(self.now) else REFUSED

    def sign_in(self, policy, human, groups, seconds):
        running = [it for it in self.memberships if it.borrower == human and it.left(self.now)]
        for loan in running:
            if loan.lender.name not in groups:
                self._end(loan)
        for role in policy.holders.values():
            term = min(seconds, oracle.SIGN_IN_HOURS * HOUR, (role.max_hours or 24) * HOUR)
            for group in map(Group, groups & set(role.groups)):
                same = [it for it in running if (it.role, it.lender) == (role.id, group)]
                if all(it.left(self.now) < term for it in same):
                    self.memberships = [it for it in self.memberships if it not in same]
                    self.memberships.append(Loan(role.id, human, group, self.now, term))
                    self._logged("grant")

    def _end(self, loan):
        loan.is_revoked = True
        return self._logged("grant-revocation")

    def _logged(self, event, answer=None):
        self.log.append(event)
        return answer

    def _at(self):
        return moment(self.now).isoformat()

    def _people(self):
        loans = [
            (it.role, it.borrower, it.lender, (self.now - it.start) / HOUR, it.seconds / HOUR)
            for it in self.loans + self.memberships
            if it.left(self.now)
        ]
        return oracle.People(self.suspended, loans)


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)
