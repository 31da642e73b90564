"""The policy, clocks and back door that the ledger's tests share."""

import sqlite3
from contextlib import closing

import psycopg

from capgate_kg.syntax.times import SECOND, parse_instant

HOUR = 3600
DAY = 24 * HOUR

DESK = """
ex:bot a cg:Agent ; cg:hasCapability ex:refund, ex:pay .
ex:peer a cg:Agent ; cg:hasCapability ex:refund .
ex:sub a cg:Agent ; cg:hasCapability ex:refund ; cg:actsFor ex:bot .
ex:lead a cg:Human ; cg:grantedLevel cg:User ; cg:hasCapability ex:Lead .
ex:chief a cg:Human ; cg:grantedLevel cg:Admin ; cg:hasCapability ex:Chief .

ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.amount" ;
    cg:limit 500 ; cg:budget ex:Daily ;
    cg:check [ cg:value "$.facts.risk" ; cg:atMost 5 ; cg:ifAbsent true ] .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Daily .
ex:Lead a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:User ;
    cg:amountFrom "$.args.amount" ; cg:limit 2000 ; cg:budget ex:Leads ;
    cg:check [ cg:value "$.facts.region" ; cg:oneOf "north", "south" ; cg:ifAbsent true ] .
ex:Chief a cg:Capability ; cg:covers "refund", "pay" ; cg:authorizationLevel cg:Admin .

ex:Daily a cg:Budget ; cg:limit 1000 ; cg:window "P1D"^^xsd:dayTimeDuration .
ex:Leads a cg:Budget ; cg:limit 3000 .
"""


def edited(old, new):
    assert DESK.count(old) == 1
    return DESK.replace(old, new)


class Clocks:
    def __init__(self):
        self.wall = parse_instant("2030-01-01T00:00:00Z")
        self.steady = 0

    def wait(self, seconds):
        self.wall += seconds * SECOND
        self.steady += seconds * SECOND

    def jump(self, seconds):
        """Somebody sets the wall clock, and no time passes."""
        self.wall += seconds * SECOND


def refund(gate, amount, agent="bot", facts=None, **args):
    return gate.admit(agent, "refund", args={"amount": amount, **args}, facts=facts)


def approved(gate, amount=600, by="lead", **more):
    held = refund(gate, amount, **more)
    gate.approve(held.id, by)
    return held


def spent(gate):
    """What each pot in use holds, by budget and holder."""
    return {(m["name"], m["holder"]): m["spent"] for m in gate.budgets() if m["calls"]}


def drop_notices(ledger):
    """Or its courier would go on posting to a port that a later test may take."""
    with ledger, ledger.writing() as transaction:
        transaction.execute("DELETE FROM capgate_notices")


def is_postgres(location):
    return location.startswith("postgresql://")


def connect(location):
    if is_postgres(location):
        return closing(psycopg.connect(location, autocommit=True))
    return closing(sqlite3.connect(location, isolation_level=None))


def run_sql(location, *statements):
    """Behind the ledger's back. Gives the rows of the last statement."""
    with connect(location) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []
