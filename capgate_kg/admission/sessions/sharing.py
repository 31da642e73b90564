"""The session that an agent and its user share when no host names one.

Only an operator or a host replaces it: a client that connects may still have the last in mind.
"""

from capgate_kg.decision.request import checked_name
from capgate_kg.errors import UnknownId
from capgate_kg.ledger import Ledger, sessions
from capgate_kg.ledger.digests import digest_of
from capgate_kg.text import quoted


def name_of(ledger: Ledger, agent: str, acting_for: str | None, renew: bool = False) -> str:
    """With `renew`, one that has ended is replaced. Hosts that ask together get the same name."""
    family = _family_of(agent, acting_for)
    with ledger.reading() as transaction:
        name = sessions.current(transaction, family)
        if not (renew and sessions.has_ended(transaction, name)):
            return name
    with ledger.writing() as transaction:
        return sessions.renewed(transaction, family)


def has_ended(ledger: Ledger, name: str) -> bool:
    with ledger.reading() as transaction:
        return sessions.has_ended(transaction, name)


def renew(ledger: Ledger, agent: str, acting_for: str | None) -> str:
    """Replace one that has ended, and give the new one's name. Raises UnknownId."""
    if not has_ended(ledger, name_of(ledger, agent, acting_for)):
        who = " acting for ".join(quoted(name) for name in (agent, acting_for) if name)
        hint = "`sessions` lists those that are active, and `sessions end` ends one"
        raise UnknownId(f"{who} has no shared session that has ended in {ledger.name}: {hint}")
    return name_of(ledger, agent, acting_for, renew=True)


def renew_all(ledger: Ledger) -> list[str]:
    """Replace all that have ended, and take no more names for ones that a restore has lost."""
    with ledger.reading() as transaction:
        transaction.must_exist(ledger.name)
    with ledger.writing() as transaction:
        sessions.trust_new_names(transaction)
        return [sessions.renewed(transaction, family) for family in sessions.stopped(transaction)]


def _family_of(agent: str, acting_for: str | None) -> str:
    """The start of the names of their sessions."""
    names = [checked_name("agent", agent)]
    names += [] if acting_for is None else [checked_name("acting_for", acting_for)]
    return f"{'+'.join(name[:60] for name in names)}-{digest_of(names)[:12]}"
