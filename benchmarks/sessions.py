"""The cost of `admit` in a long session, and to a policy that reads no session.

Run `python -m benchmarks.sessions` in the checkout. Sessions are filled through `admit` and
`record`, with look-ups, fetches, edits and test runs in turn. The things compared take turns.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.ledger import POLICY as PLAIN
from benchmarks.ledger import rates
from benchmarks.timing import print_table
from capgate_kg import Gate
from tests.support.postgres import Postgres

SHOP = """
@prefix cg: <https://w3id.org/capgate#> .
@prefix ex: <https://example.org/bench#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:clerk a cg:Agent ; cg:hasCapability ex:Read, ex:refund, ex:send, ex:deploy .
ex:Read a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:covers "get_order", "get_customers", "fetch", "run_tests", "edit" .
ex:order a cg:Recall ; cg:calls "get_order" ; cg:window "PT30M"^^xsd:dayTimeDuration ;
    cg:when [ cg:value "@.args.id" ; cg:oneOf [ cg:from "$.args.order" ] ] .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.amount" ;
    cg:limit [ cg:from "$.earlier.order[-1].result.paid" ] .
ex:send a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:every "$.args.to[*]" ; cg:mentionedIn [ cg:from "$.session.said[*]" ] ] .
ex:untrusted a cg:Recall ; cg:calls "fetch" ;
    cg:when [ cg:not [ cg:value "@.args.url" ; cg:host "docs.example.org" ] ] .
ex:private a cg:Recall ; cg:calls "get_customers" .
ex:No-Leak a cg:Guardrail ; cg:guards "send", "fetch" ;
    cg:when [ cg:count "$.earlier.untrusted[*]" ; cg:atLeast 1 ] ,
            [ cg:count "$.earlier.private[*]" ; cg:atLeast 1 ] .
ex:work a cg:Recall ; cg:calls "edit", "run_tests" .
ex:deploy a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.earlier.work[-1].capability" ; cg:oneOf "run_tests" ] ,
             [ cg:value "$.earlier.work[-1].status" ; cg:oneOf "succeeded" ] .
"""
CALLS = {
    "refund": {"order": "A-0", "amount": 5},
    "send": {"to": ["kim@example.net"]},
    "deploy": {},
    "get_customers": {},
}
SHORT, BATCH = 10, 10


def admit(gate, session, name, args, agent="clerk"):
    if not (admission := gate.admit(agent, name, args=args, session=session)):
        raise RuntimeError(f"the benchmark's call was not allowed: {admission}")
    return admission


def fill(gate, session, calls):
    gate.tell(session, "Write to kim@example.net.")
    for number in range(calls):
        name, args = (
            ("get_order", {"id": f"A-{number}"}),
            ("fetch", {"url": f"https://docs.example.org/{number}"}),
            ("edit", {}),
            ("run_tests", {}),
        )[number % 4 if number < calls - 1 else 3]
        if gate.awaits(admission := admit(gate, session, name, args)):
            gate.record(admission.id, {"paid": 40})


def in_a_new_process(policy, ledger, session, name):
    command = [sys.executable, "-m", "capgate_kg", "admit", "-p", policy, "--ledger", ledger]
    command += ["--agent", "clerk", "--capability", name, "--args", json.dumps(CALLS[name])]
    subprocess.run([*command, "--session", session], check=True, capture_output=True)


def rows(folder, ledger, calls, turns):
    """Each turn has a short session of its own, so that it stays short."""
    with Gate.load(folder / "shop.ttl", ledger=ledger) as gate:
        fill(gate, "long", calls)
        for name, args in CALLS.items():
            for turn in range(turns):
                fill(gate, f"{name} {turn}", SHORT)
            made = count()
            actions = {
                "short": lambda n=name, a=args, m=made: admit(
                    gate, f"{n} {next(m) // BATCH}", n, a
                ),
                "long": partial(admit, gate, "long", name, args),
            }
            yield row(name, rates(actions, BATCH, turns))
        for name in CALLS:
            fresh = partial(in_a_new_process, folder / "shop.ttl", ledger)
            actions = {each: partial(fresh, each, name) for each in (f"{name} 0", "long")}
            yield row(f"{name}, in a new process", rates(actions, 1, min(turns, 5)))


def row(label, found):
    first, second = (1000 / rate for rate in found.values())
    return label, f"{first:.2f}", f"{second:.2f}", f"{second / first:.2f}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000, help="in the long session")
    parser.add_argument("--turns", type=int, default=15)
    options = parser.parse_args(arguments)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(Postgres(durable=True))
        (folder / "shop.ttl").write_text(SHOP)
        (folder / "plain.ttl").write_text(PLAIN)
        for database, ledger in (
            ("SQLite", folder / "l.db"),
            ("PostgreSQL", server.new_database()),
        ):
            header = "Admit", f"{SHORT} calls", f"{options.calls:,} calls", "Ratio"
            found = rows(folder, ledger, options.calls, options.turns)
            print_table(f"{database}, median ms (target in one process: 2)", header, found)
            with Gate.load(folder / "plain.ttl", ledger=ledger) as gate:
                call = "refund", {"amount": 5}, "agent"
                actions = {each: partial(admit, gate, each, *call) for each in (None, "named")}
                found = [row("no recall", rates(actions, 5 * BATCH, options.turns))]
            print_table(f"{database}, median ms", ("Admit", "No session", "Named", "Ratio"), found)


if __name__ == "__main__":
    main()
