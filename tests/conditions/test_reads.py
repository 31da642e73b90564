"""What a condition can read: an approval is tied to it, and a session keeps it."""

import pytest

from capgate_kg.conditions.tree import CALLER, REQUESTER
from tests.conditions.support import condition

IT = 'ex:It a cg:Entity ; cg:from "$.facts.service" ; cg:class ex:Service ; cg:key ex:id .'
TIER = "cg:value ex:tier ; cg:atLeast 1"
SERVICE = "$.facts.service"


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        (f"cg:about ex:It ; {TIER}", {SERVICE}),
        (f"cg:about ex:It ; cg:not [ {TIER} ]", {SERVICE}),
        ("cg:about ex:web ; cg:some ex:needs ; cg:is ex:It", {SERVICE}),
        (
            'cg:value "$.args.n" ; cg:atMost [ cg:about ex:It ; cg:from ex:tier ]',
            {"$.args.n", SERVICE},
        ),
        (
            'cg:every "$.facts.all[*]" ; cg:satisfies [ cg:value "@.price" ; cg:atMost 5 ]',
            {"$.facts.all[*]", "$.facts.all[*].price"},
        ),
        (
            'cg:count "$.shell.line.commands[*]" ; cg:atMost 1',
            {
                *("$.shell.line.commands[*]", "$.args.line"),
                *("$.facts.cwd", "$.facts.shell.home", "$.facts.shell.globs"),
            },
        ),
    ],
)
def test_the_paths(body, paths):
    reads = condition(body, IT).reads
    assert {path.text for path in reads.paths} == paths
    assert reads.shell == ("$.args.line" in paths)


def test_the_parties():
    reads = condition(f"cg:about cg:Requester ; {TIER}").reads
    assert (reads.has(REQUESTER), reads.has(CALLER)) == (True, False)


@pytest.mark.parametrize(
    ("test", "varies"),
    [('cg:under "/srv"', True), ('cg:maxAge "PT1H"^^xsd:duration', True), ("cg:oneOf 1", False)],
)
def test_whether_the_same_values_can_come_out_otherwise_later(test, varies):
    assert condition(f'cg:not [ cg:value "$.args.x" ; {test} ]').reads.varies is varies


def test_rules_that_differ_in_their_parts_or_their_focus_are_told_apart():
    bodies = [
        f"cg:about {focus} ; cg:not [ cg:value ex:tier ; cg:atLeast {least} ]"
        for focus in ("ex:It", "ex:web")
        for least in (1, 2)
    ]
    compiled = [condition(body, IT) for body in bodies]
    assert len({each.rule_key for each in compiled}) == len({each.tree for each in compiled}) == 4


def test_a_sum_takes_no_graph_path():
    with pytest.raises(ValueError, match="RDF keeps equal literals once"):
        condition("cg:about ex:web ; cg:sum ex:tier ; cg:atMost 1")
