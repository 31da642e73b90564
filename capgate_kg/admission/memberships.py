"""The roles that a sign-in's groups bring. They are loans, so every gate goes by them."""

from capgate_kg.decision.roster import GROUP
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, loans
from capgate_kg.ledger.loans import StoredLoan
from capgate_kg.ledger.suspensions import changing
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.rules import SIGN_IN_SECONDS, Lendable, Principal
from capgate_kg.syntax.times import SECOND

_REASON = "the sign-in provider lists this group"


def group_roles(engine: Engine) -> list[Lendable]:
    return [role for role in engine.authority.rules.lendable.values() if role.groups]


def record(
    engine: Engine,
    ledger: Ledger,
    member: Principal,
    groups: set[str],
    seconds: float,
    slack_seconds: float = 1,
) -> None:
    """Lend for so long the roles of these groups, and end those of the member's other groups.

    A running loan stays unless a new one would be longer by the slack, or twice as long.
    """
    if not (roles := group_roles(engine)):
        return
    lenders = {GROUP + group for group in groups}
    lasts = int(min(seconds, SIGN_IN_SECONDS) * SECOND)
    with changing(ledger) as transaction:
        wanted = {
            (role.iri, GROUP + group): min(lasts, role.longest)
            for role in roles
            for group in role.groups & groups
        }
        for stored in loans.running(transaction, [member.iri]):
            if not stored.lender.startswith(GROUP):
                continue
            key = stored.role, stored.lender
            left = stored.given.wall + stored.lasts - transaction.clock.wall
            if stored.lender not in lenders:
                stored.delete(transaction)
                _log(transaction, "grant-revocation", stored, "the provider no longer lists it")
            elif wanted.get(key, 0) > left + min(slack_seconds * SECOND, left):
                stored.delete(transaction)  # A longer one takes its place.
            else:
                wanted.pop(key, None)
        for (role, lender), term in sorted(wanted.items()):
            who, now = (member.iri, lender, member.name, lender), transaction.clock.reading
            stored = StoredLoan(transaction.new_id(), role, *who, _REASON, term, now)
            stored.insert(transaction)
            until = transaction.shown(transaction.now + term)
            _log(transaction, "grant", stored, _REASON, expires_at=until)


def _log(transaction: Transaction, event: str, loan: StoredLoan, why: str, **more: str) -> None:
    about = {"id": loan.id, "agent": loan.to, "role": loan.role, **more}
    transaction.append_command(event, "sign-in", f"{loan.by}: {why}", **about)
