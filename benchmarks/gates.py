"""A workload in each gate's best form.

Each loader gives a `Contender`, so that putting a call into a gate's own form is not timed.
"""

import json
from functools import partial
from operator import attrgetter

import casbin
import cedarpy
from casbin.model import FastModel

from benchmarks.timing import Contender
from benchmarks.workloads import LEVELS, MAX_ITEMS, PAYEES, REFERENCE
from capgate_kg import Gate


def turtle(workload):
    def iris(names):
        return ", ".join(f"ex:{name}" for name in names)

    lines = ["@prefix cg: <https://w3id.org/capgate#> .", "@prefix ex: <https://example.org/b#> ."]
    checks = ""
    if workload.conditions:
        lines.append(f"ex:Payees a cg:Set ; cg:member {', '.join(map(json.dumps, PAYEES))} .")
        checks = (
            ' ; cg:check [ cg:value "$.args.payee" ; cg:oneOf ex:Payees ] ,'
            f' [ cg:value "$.args.items" ; cg:atMost {MAX_ITEMS} ] ,'
            f' [ cg:value "$.args.reference" ; cg:like "{REFERENCE}" ]'
        )
    lines += (
        f"ex:{each.name} a cg:Capability ; cg:authorizationLevel cg:{each.level} ;"
        f" cg:requires {iris(each.requires)} ; cg:limit {each.limit}{checks} ."
        for each in workload.capabilities
    )
    lines += (
        f"ex:{agent.name} a cg:Agent ; cg:grantedLevel cg:{agent.level} ;"
        f" cg:grantedResource {iris(agent.resources)} ;"
        f" cg:hasCapability {iris(each.name for each in agent.capabilities)} ."
        for agent in workload.agents
    )
    return "\n".join(lines)


def capgate(path):
    authorize = Gate.load(path).authorize

    def prepare(call):
        arguments = {"args": call.args} if call.args else {}
        return partial(authorize, call.agent, call.capability, call.amount, **arguments)

    return Contender(prepare, bool)


def cedar_entities(workload):
    def entity(kind, name, /, **attributes):
        return {"uid": {"type": kind, "id": name}, "attrs": attributes, "parents": []}

    tools = (
        entity("Tool", c.name, name=c.name, level=LEVELS[c.level], needs=c.requires, limit=c.limit)
        for c in workload.capabilities
    )
    agents = (
        entity(
            "Agent",
            agent.name,
            level=LEVELS[agent.level],
            resources=agent.resources,
            tools=[each.name for each in agent.capabilities],
        )
        for agent in workload.agents
    )
    return json.dumps([*tools, *agents])


def cedar(workload, entities_path):
    """One policy over a parsed `PolicySet` and parsed `Entities`."""
    tests = [
        "principal.tools.contains(resource.name)",
        "principal.level >= resource.level",
        "principal.resources.containsAll(resource.needs)",
        "context.amount <= resource.limit",
    ]
    if workload.conditions:
        tests += [
            f"{json.dumps(PAYEES)}.contains(context.payee)",
            f"context.items <= {MAX_ITEMS}",
            f'context.reference like "{REFERENCE}"',
        ]
    policies = cedarpy.PolicySet.from_str(
        f"permit(principal, action, resource) when {{ {' && '.join(tests)} }};"
    )
    entities = cedarpy.Entities.from_json_str(entities_path.read_text())
    action = {"type": "Action", "id": "call"}

    def prepare(call):
        request = {
            "principal": {"type": "Agent", "id": call.agent},
            "action": action,
            "resource": {"type": "Tool", "id": call.capability},
            "context": json.dumps({"amount": call.amount, **(call.args or {})}),
        }
        return partial(cedarpy.is_authorized, request, policies, entities)

    return Contender(prepare, attrgetter("allowed"))


CASBIN_MODEL = """
[request_definition]
r = agent, tool, amount
[policy_definition]
p = agent, tool, limit
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.agent == p.agent && r.tool == p.tool && r.amount <= int(p.limit)
"""


def fast_casbin(workload):
    """`FastEnforcer`, indexed by agent and tool. Levels and resources are settled beforehand, in
    its favour, so that it has only the limit to compare."""
    model = FastModel([0, 1])
    model.load_model_from_text(CASBIN_MODEL)
    enforcer = casbin.FastEnforcer(model, cache_key_order=[0, 1])
    enforcer.add_function("int", int)
    rules = model.model["p"]["p"].policy
    for agent in workload.agents:
        for each in agent.capabilities:
            if LEVELS[agent.level] >= LEVELS[each.level] and {*each.requires} <= {*agent.resources}:
                rules.append([agent.name, each.name, str(each.limit)])
    return Contender(lambda call: partial(enforcer.enforce, *call[:3]), bool)


REGO = """
package gate

default allow := false

allow if {
    agent := data.agents[input.agent]
    tool := data.tools[input.capability]
    input.capability in agent.tools
    agent.level >= tool.level
    every resource in tool.needs { resource in agent.resources }
    input.amount <= tool.limit
}
"""


def write_opa_bundle(workload, folder):
    entities = json.loads(cedar_entities(workload))
    data = {
        key: {each["uid"]["id"]: each["attrs"] for each in entities if each["uid"]["type"] == kind}
        for key, kind in (("agents", "Agent"), ("tools", "Tool"))
    }
    folder.mkdir()
    (folder / "data.json").write_text(json.dumps(data))
    (folder / "gate.rego").write_text(REGO)
