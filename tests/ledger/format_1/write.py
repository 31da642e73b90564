"""Wrote the other files here. It runs with a checkout of 36e8611 as PYTHONPATH."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from capgate_kg import Gate
from capgate_kg.ledger import Ledger, schema, tokens
from capgate_kg.syntax.times import parse_instant
from tests.support.postgres import Postgres, programs

HERE = Path(__file__).parent


def write(name, location):
    ledger = Ledger(location, clock=lambda: parse_instant("2030-01-01T00:00:00Z"))
    with ledger, Gate.load(HERE / "policy.ttl", ledger=ledger) as gate:

        def refund(amount, agent="bot", facts=None, **args):
            return gate.admit(agent, "refund", args={"amount": amount, **args}, facts=facts).id

        ids = {"allowed": refund("100.25"), "released": refund(50), "used": refund(510)}
        gate.release(ids["released"])
        gate.approve(ids["used"], "lead")
        refund(510)
        ids |= {"approved": refund(600, facts={"risk": 1}), "rejected": refund(700)}
        gate.approve(ids["approved"], "lead", "lost parcel")
        gate.reject(ids["rejected"], "lead", "a duplicate")
        ids["held"] = refund(800, "sub", note="é\0")
        for customer in ("C-17", "c-17"):
            gate.admit("bot", "voucher", args={"customer": customer})
        secrets = [tokens.create(ledger, "human", "lead")[0] for _ in range(2)]
        tokens.end(ledger, secrets[1])
        facts = {"ids": ids, "tokens": [secret.removeprefix(tokens.PREFIX) for secret in secrets]}
        (HERE / f"{name}.json").write_text(json.dumps(facts) + "\n")
        (HERE / f"{name}.jsonl").write_text("".join(gate.audit_export()))


if __name__ == "__main__":
    assert schema.VERSION == 1
    with TemporaryDirectory() as folder:
        write("sqlite", f"{folder}/ledger.db")
        with closing(sqlite3.connect(f"{folder}/ledger.db")) as connection:
            (HERE / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
    with Postgres() as server:
        write("postgres", url := server.new_database())
        command = [programs() / "pg_dump", "--inserts", "--no-owner", url]
        dump = subprocess.check_output(command, text=True)
        (HERE / "postgres.sql").write_text(re.sub(r"(?m)^(--.*|\\.*|)\n", "", dump))
