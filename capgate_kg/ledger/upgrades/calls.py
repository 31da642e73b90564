"""Upgrades of the tables of held calls and spending."""

import json
import re
from decimal import Decimal
from typing import Any

from capgate_kg.decision.budgets import Pot, key_of
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.database import Database
from capgate_kg.ledger.digests import pot_id, pot_id_in_format_1
from capgate_kg.syntax import json_text

_TO_FORMAT_2 = (
    "ALTER TABLE capgate_requests ADD COLUMN owner TEXT NOT NULL DEFAULT '\"\"'",
    "ALTER TABLE capgate_requests ADD COLUMN acting_for TEXT NOT NULL DEFAULT 'null'",
    "ALTER TABLE capgate_requests ADD COLUMN size BIGINT NOT NULL DEFAULT 0",
    "ALTER TABLE capgate_requests ADD COLUMN capability TEXT NOT NULL DEFAULT '\"\"'",
    "DROP INDEX capgate_by_call",
    "DROP INDEX capgate_by_agent",
    "CREATE INDEX capgate_by_call ON capgate_requests (call) "
    "WHERE status IN ('held', 'approved', 'rejected')",
    # These two hold all that is read to count the calls that wait, and to choose a page of them.
    "CREATE INDEX capgate_by_agent ON capgate_requests "
    "(status, agent, owner, expires, acting_for, size, changed, seq) WHERE expires IS NOT NULL",
    "CREATE INDEX capgate_by_age ON capgate_requests "
    "(status, seq, expires, capability) WHERE expires IS NOT NULL",
    "ALTER TABLE capgate_pots ADD COLUMN part_of TEXT",
    "CREATE INDEX capgate_by_whole ON capgate_pots (part_of) WHERE part_of IS NOT NULL",
    "CREATE INDEX capgate_by_budget ON capgate_pots (budget)",
)
_ESCAPE = r"\\(?:[tnr]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"


def to_format_2(database: Database) -> None:
    """Runs inside the writer's transaction, for a new ledger too."""
    for statement in _TO_FORMAT_2:
        database.execute(statement)
    _convert_calls(database)
    _mask_arguments(database)
    _join_pots(database)


def _convert_calls(database: Database) -> None:
    """Format 1 kept no IRI of an agent. The log has that of its capability, which stands in."""
    after = 0
    while rows := database.query(
        "SELECT r.seq, status, expires, record, body FROM capgate_requests r "
        "LEFT JOIN capgate_audit a ON a.seq = r.seq WHERE r.seq > ? ORDER BY r.seq LIMIT 500",
        (after,),
    ):
        for after, status, expires, text, entry in rows:
            subject = json.loads(text)
            answer, last_admit = subject.pop("answer", None), subject.pop("last_admit", after)
            votes = [_vote(answer, status, expires)] if answer else []
            record = [subject, subject.pop("facts_read"), subject.pop("held_at"), votes, last_admit]
            values = json.loads(entry or "{}").get("grant", ""), subject.get("acting_for"), record
            database.execute(
                "UPDATE capgate_requests SET owner = ?, acting_for = ?, record = ?, "
                "capability = ? WHERE seq = ?",
                (*map(json.dumps, (*values, subject["capability"])), after),
            )


def _vote(answer: dict[str, Any], status: str, expires: int | None) -> list[Any]:
    kind = "rejection" if status == "rejected" else "asked" if answer["presumed"] else "approval"
    start, end = answer["term"]
    lasts = 0 if expires is None else end - start
    given = [0, -1, (expires or 0) - lasts, start]
    return [kind, answer["approver"], None, masked(answer["reason"]), given, lasts, None, None]


def _mask_arguments(database: Database) -> None:
    for (seq,) in database.query("SELECT seq FROM capgate_arguments"):
        ((text,),) = database.query("SELECT body FROM capgate_arguments WHERE seq = ?", (seq,))
        body, stored = text.lstrip(), json.loads(text, parse_float=Decimal)
        request = stored["request"]
        parts = {key: request[key] for key in ("args", "facts") if key in request}
        shown = {"request": request | masked(parts), "findings": masked(stored["findings"])}
        if shown != stored:
            padding, body = text[: -len(body)], json_text.dumps({**shown, "policy": ""})
            database.execute(
                "UPDATE capgate_arguments SET body = ? WHERE seq = ?", (padding + body, seq)
            )
        database.execute("UPDATE capgate_requests SET size = ? WHERE seq = ?", (len(body), seq))


def _join_pots(database: Database) -> None:
    """Pots that are now one keep their rows, which the log vouches for, and are added up."""
    for old, budget, names in database.query("SELECT pot, budget, names FROM capgate_pots"):
        holder, shown = json.loads(names)
        unescaped = re.sub(_ESCAPE, lambda found: found[0].encode().decode("unicode_escape"), shown)
        for key in {shown, unescaped}:
            pot = Pot(json.loads(budget), holder, key)
            whole = pot_id(pot._replace(key=key_of(key) or ""))
            if pot_id_in_format_1(pot) == old != whole:
                database.execute("UPDATE capgate_pots SET part_of = ? WHERE pot = ?", (whole, old))
