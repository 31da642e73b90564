"""Large policies of four shapes: the time to load them, and to decide new and repeated requests."""

import json
import random
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.timing import print_table, summary, time_each
from capgate_kg import Gate
from capgate_kg.policy import load_policy

HEAD = "@prefix cg: <https://w3id.org/capgate#> .\n@prefix ex: <https://example.org/scale#> .\n"
CAPABILITY = "a cg:Capability ; cg:authorizationLevel cg:Public"
REQUESTS = 5_000
VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")


def texts(values):
    return ", ".join(map(json.dumps, values))


def holder(number):
    return f"ex:role{number} a cg:Role . ex:user{number} a cg:Agent ; cg:hasRole ex:role{number} ."


def grant(role, number, rest):
    name = f"ex:grant{role}-{number}"
    return f"ex:role{role} cg:hasCapability {name} . {name} {CAPABILITY} ; {rest} ."


def scoped_roles(chance, roles=68):
    """As in Kubernetes: few verbs, and many capabilities scoped by resource."""
    kinds = [f"kind{number}" for number in range(400)]
    lines = []
    for role in range(roles):
        lines.append(holder(role))
        for number in range(300 if role < 2 else 12):
            scope = f'cg:value "$.args.kind" ; cg:oneOf {texts(chance.sample(kinds, 3))}'
            rest = f"cg:covers {texts(chance.sample(VERBS, 3))} ; cg:when [ {scope} ]"
            lines.append(grant(role, number, rest))
    return lines, lambda: (
        f"user{chance.randrange(roles)}",
        chance.choice(VERBS),
        {"kind": chance.choice(kinds)},
    )


def action_patterns(chance, roles=500):
    """As in AWS: thousands of name patterns, resource patterns, and some denials."""
    actions = [f"svc{s}:{verb}Thing{n}" for s in range(200) for verb in VERBS for n in range(10)]

    def patterns(count):
        chosen = chance.sample(actions, count)
        return texts(name if chance.random() < 0.7 else f"{name[:-4]}*" for name in chosen)

    lines = []
    for role in range(roles):
        lines += [holder(role), grant(role, 0, f"cg:covers {patterns(3000 if role < 15 else 20)}")]
        for number in range(1, 6):
            scope = f'cg:value "$.args.arn" ; cg:like "arn:*:bucket{number}/*"'
            lines.append(grant(role, number, f"cg:covers {patterns(10)} ; cg:when [ {scope} ]"))
        if role % 5 == 0:
            rule = f"cg:appliesTo ex:role{role} ; cg:forbids {patterns(50)}"
            lines.append(f"ex:ban{role} a cg:Prohibition ; {rule} .")
    return lines, lambda: (
        f"user{chance.randrange(roles)}",
        chance.choice(actions),
        {"arn": f"arn:s3:bucket{chance.randrange(8)}/key"},
    )


def large_set(chance, members=100_000):
    check = 'cg:covers "pay" ; cg:check [ cg:value "$.args.payee" ; cg:oneOf ex:Payees ]'
    payees = texts(f"payee{number}" for number in range(members))
    lines = [holder(0), grant(0, 0, check), f"ex:Payees a cg:Set ; cg:member {payees} ."]
    return lines, lambda: ("user0", "pay", {"payee": f"payee{chance.randrange(2 * members)}"})


def many_agents(chance, agents=400_000):
    """Five triples for each agent."""
    held = "cg:hasRole ex:role0 ; cg:grantedLevel cg:User ; cg:grantedResource ex:Bank"
    lines = [holder(0), grant(0, 0, 'cg:covers "pay" ; cg:requires ex:Bank')]
    lines += [f"ex:agent{n} a cg:Agent ; {held} ; ex:team {n % 100} ." for n in range(agents)]
    return lines, lambda: (f"agent{chance.randrange(agents)}", "pay", {})


POLICIES = {
    "68 roles of up to 300 scoped capabilities": scoped_roles,
    "500 roles of up to 3,000 name patterns": action_patterns,
    "A set of 100,000 members": large_set,
    "400,000 agents in 2 million triples": many_agents,
}


def measure(build, path):
    lines, request = build(random.Random(1))
    path.write_text(HEAD + "\n".join(lines))
    start = perf_counter()
    load_policy(path, use_stamp=False)
    validated = perf_counter()
    gate = Gate.load(path)
    loads = [f"{validated - start:.3g}", f"{perf_counter() - validated:.3g}"]
    requests = [request() for _ in range(REQUESTS)]

    def decide(each):
        return gate.authorize(each[0], each[1], args=each[2]).verdict

    (first, verdicts), (again, _) = time_each(decide, requests), time_each(decide, requests)
    return [*loads, summary(first), summary(again), f"{verdicts.count('allow') / REQUESTS:.0%}"]


def main(policies=POLICIES):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "policy.ttl"
        rows = [[name, *measure(build, path)] for name, build in policies.items()]
    header = ["Policy", "First load", "Validated before", "First pass", "Second pass", "Allowed"]
    print_table("Scale: seconds to load, and microseconds to decide, p50 (p99)", header, rows)


if __name__ == "__main__":
    main()
