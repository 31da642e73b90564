"""How judging every human grows with a company: `python -m benchmarks.growth [SHAPE ...]`.

Times are CPU seconds of this process, which runs the service too. Each is the least of four runs,
but for `release` and in the last table.
"""

import asyncio
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import process_time

import httpx

from benchmarks.timing import print_table
from capgate_kg import Gate
from capgate_kg.gate.live import LiveGate
from capgate_kg.ledger import Ledger, tokens
from capgate_kg.service.app import create_app

ROLES, TEAMS, SERVICES = 4, 20, 40
_PREFIXES = """@prefix cg: <https://w3id.org/capgate#> . @prefix ex: <https://example.org/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:Daily a cg:Budget ; cg:limit 1000000 ; cg:window "P1D"^^xsd:dayTimeDuration .
ex:Spent a cg:Budget ; cg:maxCalls 1000000 .
ex:TheService a cg:Entity ; cg:from "$.args.service" ; cg:class ex:Service ; cg:key ex:id .
"""
# What each shape says of the humans' capabilities.
SHAPES = {
    "roles": "cg:limit 5000",
    "budgets": "cg:limit 5000 ; cg:budget ex:Daily",
    "own limits": 'cg:check [ cg:value "$.args.size" ; cg:atMost [ cg:own ex:ceiling ] ]',
    "graph limits": "cg:limit [ cg:about cg:Caller ; cg:from ex:ceiling ]",
    "two people": "cg:limit 5000 ; cg:approvals 2 ; cg:independent true",
    "owners": "cg:check [ cg:about ex:TheService ; cg:some ( ex:ownedBy ex:staff ) ; "
    "cg:is cg:Caller ]",
    "same team": "cg:check [ cg:about cg:Caller ; cg:some ( ex:team ex:runs ) ; "
    "cg:is ex:TheService ]",
}


def policy(shape, humans, agents, tools):
    """Each tool is held by every agent, and by the humans of two roles in four."""
    lines = [line for line in _PREFIXES.splitlines() if _is_used(line, shape)]
    for n in range(tools):
        head = f'a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "tool{n}"'
        lines += [
            f"ex:Small{n} {head} ; cg:limit 100 ; cg:budget ex:Spent .",
            f"ex:Large{n} {head} ; {SHAPES[shape]} .",
            f"ex:Bot cg:hasCapability ex:Small{n} .",
            *(f"ex:Role{(n + k) % ROLES} cg:hasCapability ex:Large{n} ." for k in (0, 1)),
        ]
    lines += [f"ex:{role} a cg:Role ." for role in ("Bot", *(f"Role{n}" for n in range(ROLES)))]
    lines += [f"ex:agent{n} a cg:Agent ; cg:hasRole ex:Bot ." for n in range(agents)]
    for n in range(humans):
        team = f"ex:Team{n // ROLES % TEAMS}"
        lines += [
            f"ex:human{n} a cg:Human ; cg:hasRole ex:Role{n % ROLES} ; ex:team {team} ; "
            f"ex:ceiling {400 + n * 7919 % 5000} . {team} ex:staff ex:human{n} ."
        ]
    for n in range(SERVICES):
        lines += [
            f'ex:s{n} a ex:Service ; ex:id "s{n}" ; ex:ownedBy ex:Team{n % TEAMS} . '
            f"ex:Team{n % TEAMS} ex:runs ex:s{n} ."
        ]
    return "\n".join(lines)


def _is_used(line, shape):
    name = line.split()[0]
    return name in ("@prefix", "ex:Spent") or name in SHAPES[shape]


class Company:
    def __init__(self, folder, shape, humans, agents, tools):
        self.agents, self.tools = agents, tools
        stem = Path(tempfile.mkdtemp(dir=folder))
        self.path = stem / "policy.ttl"
        self.path.write_text(policy(shape, humans, agents, tools), encoding="utf-8")
        self.ledger = Ledger(stem / "ledger.db")
        self.gate = Gate.load(self.path, ledger=self.ledger)
        for n in range(0, humans, 5) if shape == "budgets" else ():  # One in five has spent.
            if n % ROLES <= tools:  # Otherwise they hold no tool.
                assert self.gate.admit(
                    f"human{n}", f"tool{min(n % ROLES, tools - 1)}", 1 + n % 4000
                )

    def call(self, n, amount):
        call = {"agent": f"agent{n % self.agents}", "capability": f"tool{n * 7 % self.tools}"}
        return call | {
            "amount": amount,
            "args": {"service": f"s{n % SERVICES}", "n": n, "size": amount},
        }

    def plan(self, steps):
        """Every step escalates."""
        calls = [self.call(n, 101 + n * 13 % 800) for n in range(steps)]
        return cpu(lambda: self.gate.plan(calls))

    def hold(self, calls):
        for n in range(calls):
            assert self.gate.admit(**self.call(n, 101 + n * 13 % 800)).status == "held"

    def release(self, calls):
        ids = [self.gate.admit(**self.call(n, 1)).id for n in range(calls)]
        return cpu(lambda: [self.gate.release(each) for each in reversed(ids)], warm=False)

    async def pages(self):
        """A page for anybody, one for an approver, and a long poll that finds a change.

        An approver can answer at most half of the small inbox, so theirs is a page of 50.
        """
        live = LiveGate([self.path], self.ledger, stillness=0, report=lambda text: None)
        app = create_app(live, self.ledger, (), list)
        token, _ = tokens.create(self.ledger, "host", "benchmark")
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app),
            base_url="http://127.0.0.1",
            headers={"Authorization": f"Bearer {token}"},
        ) as client:
            times = []
            for query in ({}, {"approver": "human0", "limit": 50}, {"version": "old", "wait": 5}):
                rounds = []
                for _ in range(4):
                    began = process_time()
                    (await client.get("/v1/requests", params=query)).raise_for_status()
                    rounds.append(process_time() - began)
                times.append(min(rounds))
        return times


def cpu(work, warm=True):
    if warm:
        return min(cpu(work, warm=False) for _ in range(4))
    began = process_time()
    work()
    return process_time() - began


def ratio(small, large):
    return f"{small:.3f} to {large:.3f} ({large / small:.1f}x)"


def tenfold(folder, shape):
    times = []
    for size in (1, 10):
        company = Company(folder, shape, 50 * size, 20 * size, 20 * size)
        plan = company.plan(100 * size)
        company.hold(100 * size)
        times.append((plan, cpu(company.gate.requests), company.release(100 * size)))
    return [shape, *map(ratio, *times)]


def inbox(folder, shape):
    times = []
    for humans, calls in ((50, 100), (500, 10_000)):
        company = Company(folder, shape, humans, calls // 50, 20)
        company.hold(calls)
        times.append(asyncio.run(company.pages()))
    return [shape, *map(ratio, *times)]


def first(folder, shape):
    """In the plan, every step is for one tool, so that its approvers are followed to the end."""
    company = Company(folder, shape, 500, 200, 1)
    steps = [company.call(n, 101 + n * 13 % 800) for n in range(1000)]
    times = [cpu(partial(Gate(company.gate.policy, company.ledger).plan, steps), warm=False)]
    company = Company(folder, shape, 10_000, 1, ROLES)
    gate, call = Gate(company.gate.policy, company.ledger), company.call(0, 500)
    times.append(cpu(lambda: gate.approvers(gate.authorize(**call)), warm=False))
    gate = Gate(gate.policy, company.ledger)
    times.append(cpu(partial(gate.lookup, "tool0 for s0", "agent0"), warm=False))
    return [shape, *(f"{each:.2f}" for each in times)]


TABLES = {
    tenfold: (
        "From 50 humans, 20 agents, 20 tools and 100 calls to ten times each",
        ["plan", "requests", "release, newest first"],
    ),
    inbox: (
        "A page of the inbox, from 50 humans and 100 held calls to 500 and 10,000",
        ["GET /v1/requests", "with approver", "long poll"],
    ),
    first: (
        "A new gate's first answer",
        ["plan of 1,000 steps, 500 humans", "escalation, 5,000 holders", "lookup, 5,000 holders"],
    ),
}


def main(shapes):
    if unknown := set(shapes) - set(SHAPES):
        sys.exit(f"no shape is called {unknown.pop()}: choose from {', '.join(SHAPES)}")
    with tempfile.TemporaryDirectory() as folder:
        for row, (title, header) in TABLES.items():
            print_table(title, ["shape", *header], [row(folder, shape) for shape in shapes])


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
