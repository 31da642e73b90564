"""A history's indexes and shortcuts select what a plain reading of every call does."""

import random

import pytest

from capgate_kg.conditions import Context
from capgate_kg.conditions.context import Setting
from capgate_kg.conditions.history import EarlierCall, History
from capgate_kg.conditions.recalls import Recall
from capgate_kg.decision.request import Request
from capgate_kg.syntax.paths import UNKNOWN, parse_path
from capgate_kg.syntax.times import SECOND, parse_instant
from tests.conditions.support import EX, NOW, condition

START = parse_instant(NOW)
IDS = ["a", "A", "b", "1", 1, 2, True, None, ["a"]]
ID, OURS = 'cg:value "@.args.id" ;', '[ cg:from "$.args.id" ]'
SAME_ID = f"{ID} cg:oneOf {OURS}"
SUCCEEDED = 'cg:value "@.status" ; cg:oneOf "succeeded"'
FIXED = [(), (SUCCEEDED,), ('cg:value "@.result" ; cg:atMost 1', f'{ID} cg:noneOf "b"')]
JOINED = [
    (SAME_ID,),
    (f'{ID} cg:oneOf [ cg:from "$.facts.id" ]',),
    (f"cg:not [ {SUCCEEDED} ]", SAME_ID),
]
NEITHER = [
    (f"{ID} cg:oneOf [ cg:own ex:id ]",),
    ('cg:value "@.at" ; cg:maxAge "PT3S"^^xsd:duration',),
    *((f"{SAME_ID}, {more}",) for more in ('"b"', "ex:Ids", "[ cg:own ex:id ]")),
    (f'{SAME_ID}, [ cg:from "$.facts.id" ]',),
    (f"{SAME_ID} ; cg:ignoreCase true",),
    (f"{ID} cg:noneOf {OURS}",),
    (f'{ID} cg:oneOf [ cg:from "$.args.ids[*]" ]',),
    (f'{ID} cg:oneOf [ cg:from "@.result" ]', 'cg:value "$.args.id" ; cg:noneOf "b"'),
    (f'cg:value "@.result" ; cg:oneOf {OURS}',),
    (f'cg:value "$.args.args.id" ; cg:oneOf {OURS}',),
    (f'cg:some "@.args.ids[*]" ; cg:oneOf {OURS}',),
]


def recall_of(bodies, window=None):
    when = [condition(body, 'ex:Ids a cg:Set ; cg:member "b" .') for body in bodies]
    return Recall(f"{EX}seen", "seen", ["get*"], when, window)


def path_to(recall, rest):
    return parse_path(f"$.earlier.seen{rest}")._replace(recall=recall)


def arguments(rng):
    return {"id": rng.choice(IDS), "ids": rng.sample(IDS[:3], 2)}


def plainly(history, recall, context):
    for call in history.calls:
        outcomes = [each.test(context.focused(call.value())) for each in recall.when]
        is_recent = recall.window is None or call.at >= context.at - recall.window
        if call.capability != "other" and is_recent and False not in outcomes:
            yield call.value() if call.is_sure and all(outcomes) else UNKNOWN


def plainly_at(selected, place):
    on_the_way = selected[: place + 1] if place >= 0 else selected[place:]
    if not -len(selected) <= place < len(selected):
        return None
    return [UNKNOWN if UNKNOWN in on_the_way else selected[place]]


def change(rng, history, at):
    draw, position = rng.random(), rng.randint(0, max(len(history.calls) - 1, 0))
    if draw < 0.55 or not history.calls:
        name = rng.choice(["get", "get_order", "get_order", "other"])
        history.add(EarlierCall(name, at, arguments(rng), "running", is_sure=rng.random() > 0.1))
    elif draw < 0.93:
        history.finish(position, rng.choice(["succeeded", "failed"]), rng.choice([1, 2, "a"]))
    else:
        history.doubt(position)


@pytest.mark.parametrize("bodies", FIXED + JOINED + NEITHER, ids=" & ".join)
def test_as_a_history_grows(bodies):
    rng, recalls = random.Random(0), [recall_of(bodies), recall_of(bodies, 3 * SECOND)]
    for turn in range(16 if bodies in FIXED else 4):
        history, at = History(), START
        for _ in range(10):
            for _ in range(rng.choice([1, 1, 3])):
                at += rng.choice([-4, 0, 1, 3] if turn % 4 == 3 else [0, 1]) * SECOND
                change(rng, history, at)
            request = Request("bot", "act", args=arguments(rng), facts=arguments(rng))
            request.at = at
            context = Context(request, {f"{EX}id": [rng.choice("ab")]})
            for recall in recalls:
                selected = list(plainly(history, recall, context))
                found = history.read(path_to(recall, "[*]"), context)
                assert (list(found), UNKNOWN in found) == (selected, UNKNOWN in selected)
                assert all(each in found for each in selected) and {} not in found
                statuses = [it if it is UNKNOWN else it["status"] for it in selected]
                assert history.read(path_to(recall, "[*].status"), context) == statuses
                place = rng.choice([0, 1, 2, -1, -2])
                found = history.read(path_to(recall, f"[{place}]"), context)
                assert found == plainly_at(selected, place)


@pytest.mark.parametrize("bodies", FIXED + JOINED + NEITHER, ids=" & ".join)
def test_which_recalls_are_remembered_and_which_are_looked_up_by_a_key(bodies):
    recall = recall_of(bodies)
    assert (recall.is_fixed, recall.join is not None) == (bodies in FIXED, bodies in JOINED)


def test_one_that_reads_the_graph_is_neither():
    recall = recall_of([f"cg:about cg:Caller ; {SAME_ID}"])
    assert recall.join is None
    assert not recall_of(["cg:about cg:Caller ; cg:count ex:leads ; cg:atLeast 1"]).is_fixed


@pytest.mark.parametrize(
    ("status", "result"),
    [("running", UNKNOWN), ("succeeded", 5), ("failed", 5), (UNKNOWN, UNKNOWN)],
)
def test_a_call_as_paths_read_it(status, result):
    assert EarlierCall("get", START, {"id": 1}, status, 5).value() == {
        "capability": "get",
        "args": {"id": 1},
        "status": status,
        "result": result,
        "at": NOW,
    }


def asked(history, **args):
    request = Request("bot", "act", args=args)
    request.setting = Setting(history=history)
    return Context(request, {})


def test_a_call_is_left_out_by_its_key_only_if_the_two_can_be_compared():
    recall = recall_of([SAME_ID])
    history = History(calls=[EarlierCall("get", START, {"id": each}) for each in IDS])
    for ours in IDS:
        context = asked(history, id=ours)
        assert history.read(path_to(recall, "[*]"), context) == [*plainly(history, recall, context)]


def test_a_clock_that_went_back_hides_no_recent_call():
    history = History(calls=[EarlierCall("get", START + n * SECOND) for n in (0, -9, -8)])
    context = asked(history)
    context.at = START
    assert history.read(path_to(recall_of([], SECOND), "[*].at"), context) == [NOW]


def test_a_call_ends_and_may_then_be_put_in_doubt():
    history = History(calls=[EarlierCall("get", START, {}, "running")])
    result = path_to(recall_of([]), "[0].result")
    history.finish(0, "succeeded", 5)
    assert history.read(result, asked(history)) == [5]
    history.doubt(0)
    assert history.read(result, asked(history)) == [UNKNOWN]


def test_a_copy_has_all_that_its_original_has_and_grows_apart():
    first = History("s", ["Hello"], [EarlierCall("get", START)], is_whole=False)
    second = first.copy()
    assert (second.id, second.said, second.calls) == ("s", ["Hello"], first.calls)
    assert second.is_whole is False
    second.add(EarlierCall("get", START))
    second.said.append("Goodbye")
    assert (len(first.calls), first.said) == (1, ["Hello"])


def test_nothing_is_known_of_a_lost_session_but_its_name():
    lost = History.unknown("s")
    assert (lost.id, lost.said) == ("s", UNKNOWN)
    assert lost.read(path_to(recall_of([]), "[*]"), asked(lost)) == [UNKNOWN]
    named = 'cg:value "$.args.to" ; cg:mentionedIn "kim", [ cg:from "$.session.said[*]" ]'
    assert condition(named).test(asked(lost, to="kim")) is None
