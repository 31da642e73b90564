"""Random requests to a random policy."""

from tests.differential import graphs, pools
from tests.differential.conditions import random_document
from tests.differential.line_rules import add_lines
from tests.differential.needs import EVERYTHING
from tests.differential.sessions import situate

_MOMENTS = [moment.isoformat() for moment in pools.MOMENTS]


def random_request(rng, policy, *, at=True, needs_of=None):
    """The keyword arguments of `Gate.authorize`. Without `at`, they suit `admit` too.

    `needs_of` says, for a capability's name, which parts are worth making.
    """
    request = {
        "agent": _somebody(rng, policy, 0.98),
        "capability": rng.choice(pools.TOOLS if rng.random() < 0.92 else pools.ODD_TOOLS),
    }
    needs = needs_of(request["capability"]) if needs_of else EVERYTHING
    if rng.random() < 0.75:
        request["amount"] = rng.choice(pools.AMOUNTS)
    if rng.random() < 0.15:
        request["unit"] = rng.choice(pools.ASKED_UNITS)
    if rng.random() < 0.92:
        hostility = rng.choice([0, 0.1, 0.3, 0.6])
        for part, shape in (("args", needs.args), ("facts", needs.facts)):
            if rng.random() < 0.92:
                request[part] = random_document(rng, hostility, shape)
    if rng.random() < 0.15:
        request["acting_for"] = _somebody(rng, policy, 0.9)
    if at:
        request["at"] = rng.choice(_MOMENTS)
    if policy.entities:
        graphs.name_nodes(rng, request, needs)
    if policy.recalls:
        situate(rng, request, needs, questions=at)
    if policy.has_shell:
        add_lines(rng, request, needs)
    return request


def _somebody(rng, policy, chance_of_known):
    if rng.random() < chance_of_known:
        return rng.choice(policy.principals).called
    return rng.choice(["nobody", policy.principals[0].called.upper(), "role0"])
