"""With many humans, approvers and plans are what judging each human singly makes them."""

import random
from unittest.mock import patch

import pytest

from capgate_kg import Gate
from capgate_kg.admission import plans
from capgate_kg.graph.engine import Engine

HUMANS = [f"h{n:02}" for n in range(24)]
RULES = [
    "cg:limit 60",
    "cg:budget ex:Own",
    "cg:budget ex:Own, ex:Pooled",
    "cg:budget ex:EachService",
    "cg:budget ex:Personal",
    "cg:approvals 2 ; cg:independent true",
    "cg:limit [ cg:about cg:Caller ; cg:from ex:most ]",
    'cg:check [ cg:value "$.args.size" ; cg:atMost [ cg:own ex:most ] ]',
    'cg:check [ cg:value "$.args.size" ; cg:atLeast 30, [ cg:own ex:most ] ]',
    'cg:check [ cg:value "$.args.size" ; cg:oneOf [ cg:own ex:most ] ]',
    "cg:check [ cg:about ex:It ; cg:some ex:owner ; cg:is cg:Caller ]",
    "cg:check [ cg:about ex:It ; cg:every ex:owner ; cg:is cg:Caller, ex:h01 ]",
    "cg:check [ cg:about cg:Caller ; cg:some ex:runs ; cg:is ex:It ]",
    "cg:check [ cg:about cg:Caller ; cg:value ex:most ; cg:atLeast 40 ]",
    'cg:check [ cg:about cg:Caller ; cg:value "@" ; cg:is cg:Requester, ex:h05 ]',
]
START = """@prefix cg: <https://w3id.org/capgate#> . @prefix ex: <https://example.org/> .
ex:bot a cg:Agent ; cg:hasCapability ex:Small .
ex:Small a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "pay" ; cg:limit 5 .
ex:Own a cg:Budget ; cg:limit 150 . ex:Pooled a cg:Budget ; cg:limit 900 ; cg:shared true .
ex:EachService a cg:Budget ; cg:maxCalls 2 ; cg:per "$.args.service" .
ex:Personal a cg:Budget ; cg:limit [ cg:about cg:Caller ; cg:from ex:most ] .
ex:It a cg:Entity ; cg:from "$.args.service" ; cg:class ex:Service ; cg:key ex:id .
ex:NotThem a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:h07 .
ex:A a cg:Role ; cg:hasCapability ex:Rule0 . ex:B a cg:Role ; cg:hasCapability ex:Rule1 .
"""


def crowd(rng, first, folder):
    lines = [START]
    for n, rule in enumerate([first, rng.choice(RULES)]):
        lines += [
            f"ex:Rule{n} a cg:Capability ; cg:authorizationLevel cg:Public ;",
            f'cg:covers "pay" ; {rule} .',
        ]
    for name in HUMANS:
        roles = rng.choice(["ex:A", "ex:A", "ex:A, ex:B"])
        most = rng.choice([*map(str, range(10, 100, 10)), "20, 80", '"lots"', "true"])
        lines += [
            f"ex:{name} a cg:Human ; cg:hasRole {roles} ; ex:most {most} ;",
            f"ex:runs ex:s{rng.randrange(3)} .",
        ]
    for n in range(3):
        owners = ", ".join(f"ex:{name}" for name in rng.sample(HUMANS, 1 + 5 * n))
        lines += [f'ex:s{n} a ex:Service ; ex:id "s{n}" ; ex:owner {owners} .']
    (path := folder / "policy.ttl").write_text("\n".join(lines), encoding="utf-8")
    return Gate.load(path, ledger=folder / "ledger.db")


def call(rng, agent):
    size = rng.randrange(10, 100, 10)
    args = {"size": size, "service": f"s{rng.randrange(3)}"}
    user = rng.choice([None, None, rng.choice(HUMANS)]) if agent == "bot" else None
    return {"agent": agent, "capability": "pay", "amount": size, "args": args, "acting_for": user}


def approvers_singly(engine, decision, books, made=None):
    voices = {name: engine.voice(decision.request, name, books) for name in HUMANS}
    able = [name for name, voice in voices.items() if voice and voice.ways]
    return [{"name": it, "level": "Public"} for it in able if decision.verdict == "escalate"]


@pytest.mark.parametrize("rule", RULES)
def test_plans_and_held_calls_name_the_same_approvers(rule, tmp_path):
    rng = random.Random(rule)
    gate, together = crowd(rng, rule, tmp_path), plans._able_throughout
    for name in rng.choices(HUMANS[:12], k=16):
        gate.admit(**call(rng, name))

    def throughout_singly(engine, recorded, steps, names):
        return {name for name in names if together(engine, recorded, steps, {name})}

    for _ in range(8):
        steps = [call(rng, rng.choice(["bot"] * 5 + HUMANS[:2])) for _ in range(rng.randint(1, 4))]
        with (
            patch.object(Engine, "approvers", approvers_singly),
            patch.object(plans, "_able_throughout", throughout_singly),
        ):
            expected = gate.plan(steps)
        assert gate.plan(steps) == expected
        fields = call(rng, "bot")
        if (admission := gate.admit(**fields)).status == "held":
            able = approvers_singly(gate.engine, gate.authorize(**fields), gate.books)
            assert gate.request(admission.id)["approvers"] == able
