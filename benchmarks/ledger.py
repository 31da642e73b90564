"""The cost of `admit`: against a bare durable transaction, and as the ledger grows.

Run `python -m benchmarks.ledger` in the checkout. Each admit is allowed, charges one budget and
is logged. The things compared take turns, and the median turn counts.
"""

import argparse
import sqlite3
import statistics
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from time import perf_counter

import psycopg

from capgate_kg import Gate
from capgate_kg.ledger.transaction import hash_of
from tests.support.postgres import Postgres

POLICY = """
@prefix cg: <https://w3id.org/capgate#> .
@prefix ex: <https://example.org/bench#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:agent a cg:Agent ; cg:hasCapability ex:refund .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.amount" ;
    cg:limit 500 ; cg:budget ex:Month .
ex:Month a cg:Budget ; cg:limit 1000000000000 ; cg:window "P30D"^^xsd:dayTimeDuration .
"""
ROW = "x" * 600  # About the size of an audit entry.
AMOUNT = 10


def admitter(gate):
    def admit():
        if not gate.admit("agent", "refund", args={"order": "A-1", "amount": AMOUNT}):
            raise RuntimeError("the benchmark's call was not allowed")

    return admit


def grow(gate, entries):
    """Copy a real admit, with its charge and a true hash chain, up to so many entries."""
    admitter(gate)()
    (model,) = gate.audit(limit=1)
    fields = {k: v for k, v in model.items() if k not in ("at", "seq", "event", "previous", "hash")}
    for first in range(2, entries + 1, 2000):
        with gate.ledger.writing() as transaction:
            for calls in range(first, min(first + 2000, entries + 1)):
                transaction.clock = transaction.clock.advanced(transaction.clock.wall)
                at = transaction.clock.now
                transaction.execute(
                    "INSERT INTO capgate_charged VALUES (?, ?, ?, ?)",
                    (model["charges"][0]["pot"], at, str(calls * AMOUNT), calls),
                )
                own = {"id": transaction.new_id(), "call": hash_of(str(calls)), "clock": str(at)}
                transaction.append("admit", {**fields, **own})
    if gate.budgets()[0]["calls"] != entries:
        raise RuntimeError("some entries are outside the budget's window")


def bare_sqlite(stack, folder):
    connection = stack.enter_context(
        closing(sqlite3.connect(folder / "bare.db", isolation_level=None))
    )
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("CREATE TABLE bare (seq INTEGER PRIMARY KEY, body TEXT)")
    return bare(connection, "BEGIN IMMEDIATE", "INSERT INTO bare (body) VALUES (?)")


def bare_postgres(stack, url):
    connection = stack.enter_context(psycopg.connect(url, autocommit=True))
    connection.execute("CREATE TABLE bare (seq BIGSERIAL PRIMARY KEY, body TEXT)")
    return bare(connection, "BEGIN", "INSERT INTO bare (body) VALUES (%s)")


def bare(connection, begin, insert):
    """The same insert as a transaction of three statements, and as one that commits itself."""

    def transaction():
        connection.execute(begin)
        connection.execute(insert, (ROW,))
        connection.execute("COMMIT")

    return {
        "bare transaction": transaction,
        "bare statement": lambda: connection.execute(insert, (ROW,)),
    }


def rates(actions, calls, turns):
    """Calls a second."""
    samples = {name: [] for name in actions}
    for _ in range(turns):
        for name, action in actions.items():
            start = perf_counter()
            for _ in range(calls):
                action()
            samples[name].append(calls / (perf_counter() - start))
    return {name: statistics.median(each) for name, each in samples.items()}


def measure(entries=1_000_000, calls=100, turns=15, folder=None):
    """For each database, the rate of each thing compared."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        server = stack.enter_context(Postgres(durable=True))
        (folder / "policy.ttl").write_text(POLICY)
        setups = {
            "SQLite": (bare_sqlite(stack, folder), folder / "small.db", folder / "large.db"),
            "PostgreSQL": (
                bare_postgres(stack, server.new_database()),
                server.new_database(),
                server.new_database(),
            ),
        }
        results = {}
        for database, (actions, small, large) in setups.items():
            for name, ledger, size in (("admit", small, 1000), ("admit, grown", large, entries)):
                gate = stack.enter_context(Gate.load(folder / "policy.ttl", ledger=ledger))
                grow(gate, size)
                actions[name] = admitter(gate)
            results[database] = rates(actions, calls, turns)
        return results


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000, help="of the grown ledger")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--folder", help="where the SQLite files go; not a RAM disk")
    options = parser.parse_args(arguments)
    results = measure(options.entries, turns=options.turns, folder=options.folder)
    for database, rate in results.items():
        print(database)
        for name, each in rate.items():
            print(f"  {name:<18}{each:>9,.0f} a second")
        for name, against in (
            ("admit", "bare transaction"),
            ("admit", "bare statement"),
            ("admit, grown", "admit"),
        ):
            print(f"  {name} / {against}: {rate[name] / rate[against]:.2f} (target 0.50)")
    print(f"A grown ledger has {options.entries:,} entries, all inside the budget's window.")
    return results


if __name__ == "__main__":
    main()
