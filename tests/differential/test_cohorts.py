"""Judging humans a cohort at a time gives what judging each of them singly does."""

import random
from copy import deepcopy
from functools import partial
from unittest.mock import patch

import pytest

from capgate_kg.decision.request import Request
from capgate_kg.graph import footprint
from tests.differential.books import ListBooks
from tests.differential.compare import load
from tests.differential.generate import random_policy, random_request, without_dead_rules
from tests.differential.people import add_people, random_entries
from tests.differential.surroundings import Author


class ListingBooks(ListBooks):
    def spenders(self, budget, at):
        return {pot.holder for pot, _, _ in self.entries if pot.budget == budget.iri}


def crowded_policy(rng, graph, sessions):
    """Each human has twins, some of whom have another principal's own values."""
    policy = random_policy(rng)
    for human in [each for each in policy.principals if each.kind == "Human"]:
        for number in range(3):
            twin = deepcopy(human)
            twin.id, twin.name = f"{human.id}x{number}", None
            if rng.random() < 0.4:
                twin.own = deepcopy(rng.choice(policy.principals).own)
            policy.holders[twin.id] = twin
    if graph or sessions:
        Author(rng, policy).extend(graph=graph, recalls=sessions)
    return add_people(rng, without_dead_rules(policy))


def worth(voice):
    return (
        voice.own.verdict,
        voice.own.codes,
        {
            quorum: [ruling.grant.capability.iri for ruling in ruled.rulings]
            for quorum, ruled in voice.ways.items()
        },
    )


@pytest.mark.parametrize("first", range(0, 24, 6))
def test_a_cohort_speaks_for_each_of_its_humans(first, tmp_path):
    assert sum(judgements_saved(seed, tmp_path) for seed in range(first, first + 6)) > 100


def judgements_saved(seed, tmp_path):
    rng = random.Random(seed)
    policy = crowded_policy(rng, graph=seed % 4 > 0, sessions=seed % 3 == 0)
    engine = load(policy, tmp_path).engine
    books, shared = ListBooks() if seed % 5 == 0 else ListingBooks(), 0
    for _ in range(60):
        fields = random_request(rng, policy)
        books.roster = lambda chain=None: None
        if rng.random() < 0.3 and any(each.grantable_by for each in policy.holders.values()):
            books.roster = partial(random_entries(rng, policy).roster, fields)
        request = Request(**fields)
        humans = engine.authority_at(request.at, books).holders(
            request.capability, humans_only=True
        )
        singly = {name: it for name in humans if (it := engine.voice(request, name, books))}
        with patch.object(footprint, "_FEW_HUMANS", rng.choice([0, 8])):
            cohorts = list(engine.poll(request, books).cohorts())
        together = [(name, worth(voice)) for names, voice in cohorts for name in names]
        assert sorted(together) == sorted((name, worth(it)) for name, it in singly.items()), fields
        shared += len(together) - len(cohorts)
        if able := [ruled for voice in singly.values() for ruled in voice.ways.values()]:
            books.record(rng.choice(able))
    return shared
