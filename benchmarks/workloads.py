"""The seeded workloads, as plain data. Each gate's own form of them is in `gates`."""

import random
from typing import NamedTuple

LEVELS = {"Public": 0, "User": 10, "Supervisor": 20, "Admin": 30}
CAPABILITIES = 200
HELD = 10
RESOURCES = [f"resource{n}" for n in range(8)]
PAYEES = [f"payee{n}" for n in range(50)]
MAX_ITEMS = 20
REFERENCE = "INV-*"


class Capability(NamedTuple):
    name: str
    level: str
    requires: list[str]
    limit: int


class Agent(NamedTuple):
    name: str
    level: str
    resources: list[str]
    capabilities: list[Capability]


class Call(NamedTuple):
    agent: str
    capability: str
    amount: int
    args: dict | None


class Workload:
    """Agents that each hold 10 of 200 capabilities, which need a level, resources and a limit.

    With `conditions`, each capability also checks a call's payee, item count and reference.
    The agents have 24 mixes of level and resources among them, unless each has an `own_resource`.
    """

    def __init__(self, size, *, conditions=False, own_resource=False):
        self.conditions = conditions
        self.rng = rng = random.Random(size)
        levels = list(LEVELS)
        self.capabilities = [
            Capability(
                f"tool{n}",
                rng.choice(levels[:3]),
                rng.sample(RESOURCES, rng.randint(1, 2)),
                rng.randrange(500, 1500),
            )
            for n in range(CAPABILITIES)
        ]
        self.agents = [
            Agent(
                f"agent{n}",
                rng.choice(levels[1:]),
                rng.sample(RESOURCES, 7) + ([f"desk{n}"] if own_resource else []),
                rng.sample(self.capabilities, HELD),
            )
            for n in range(size)
        ]

    def calls(self, count):
        """Calls by any agent. One in ten asks for a capability at random, so mostly one unheld."""
        return [self._call(self.rng.choice(self.agents), stray=0.1) for _ in range(count)]

    def first_calls(self, count):
        """Up to `count` agents' first calls, and as many later ones. No pair comes twice."""
        agents = self.rng.sample(self.agents, min(count, len(self.agents)))
        pairs = [(agent, agent.capabilities[n]) for n in range(HELD) for agent in agents]
        calls = [self._vary(agent.name, capability.name) for agent, capability in pairs]
        return calls[: len(agents)], calls[len(agents) :][:count]

    def again(self, calls):
        """The same pairs in another order, with new amounts and arguments."""
        return [
            self._vary(call.agent, call.capability) for call in self.rng.sample(calls, len(calls))
        ]

    def _call(self, agent, stray):
        pool = self.capabilities if self.rng.random() < stray else agent.capabilities
        return self._vary(agent.name, self.rng.choice(pool).name)

    def _vary(self, agent, capability):
        rng = self.rng
        args = {
            "payee": f"payee{rng.randrange(len(PAYEES) + 3)}",
            "items": rng.randint(1, MAX_ITEMS + 1),
            "reference": f"{rng.choices(['INV', 'PO'], [19, 1])[0]}-{rng.randrange(10**6)}",
        }
        return Call(agent, capability, rng.randrange(1000), args if self.conditions else None)
