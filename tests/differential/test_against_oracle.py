"""The gate and the second implementation agree, over the whole vocabulary."""

import math
import re
from collections import Counter
from functools import partial

import pytest

from capgate_kg.syntax.paths import ROOTS
from tests.differential import oracle, oracle_values, soak
from tests.differential.compare import policy_of, trials, vocabulary_of
from tests.differential.conditions import TESTS
from tests.differential.desk import edition
from tests.differential.generate import to_turtle
from tests.support import ROOT

# Sessions bring the most kinds of test, so they get more than their share.
SEEDS = [seed for seed in range(128) if seed < 64 or vocabulary_of(seed)["sessions"]]
REQUESTS = 100
CODES = {
    *("unknown-agent", "agent-inactive", "prohibited", "undeclared", "out-of-scope"),
    *("level-too-low", "resource-missing", "over-limit", "amount-missing", "amount-invalid"),
    *("unit-mismatch", "check-failed", "guardrail", "over-budget", "no-requester"),
    *("needs-approvals", "suspended"),
}
UNSTATED_CLASSES = {"Holder", "Principal", "Restriction", "Condition", "Operand", "Party"}
ONLY_FOR_LINT = {"Trait", "ReadsUntrusted", "ReadsPrivate", "Sends"}


@pytest.fixture(scope="module")
def truths():
    """Each (test, truth) that the trials met."""
    return set()


@pytest.fixture(scope="module")
def trials_by_seed(tmp_path_factory, truths):
    folder = tmp_path_factory.mktemp("differential")
    apply_test = oracle_values.apply_test

    def recording(test, *arguments):
        truths.add((test, truth := apply_test(test, *arguments)))
        return truth

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(oracle_values, "apply_test", recording)
        return {seed: list(trials(seed, REQUESTS, folder)) for seed in SEEDS}


@pytest.fixture(scope="module")
def outcomes(trials_by_seed):
    return [trial.gate for group in trials_by_seed.values() for trial in group]


def test_verdicts_codes_charges_and_approvers_agree(trials_by_seed):
    for seed, group in trials_by_seed.items():
        for index, trial in enumerate(group):
            assert trial.gate == trial.oracle, f"seed {seed}, request {index}: {trial.request}"


def test_each_verdict_is_common(outcomes):
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    assert min(verdicts[name] for name in ("allow", "escalate", "deny")) > len(outcomes) / 10


def test_every_code_decides_alone_somewhere(outcomes):
    assert {code for each in outcomes if len(each.codes) == 1 for code in each.codes} == CODES


def test_every_test_comes_out_true_false_and_unknown(trials_by_seed, truths):
    tests = {test for names in TESTS.values() for test in names}
    tests |= {"matches", "mentionedIn", "before", "after", "during"}
    assert truths == {(test, truth) for test in tests for truth in (True, False, None)}


def test_several_approvers_and_several_pots_are_reached(outcomes):
    assert any(len(outcome.approvers) > 1 for outcome in outcomes)
    assert any(len(outcome.charges) > 2 and outcome.verdict == "allow" for outcome in outcomes)


@pytest.fixture(scope="module")
def written():
    policies = [edition(0), *(policy_of(seed, **vocabulary_of(seed)) for seed in SEEDS)]
    return "".join(map(to_turtle, policies))


def test_every_root_of_a_path_is_used(written):
    assert set(re.findall(r'"\$\.(\w+)', written)) == set(ROOTS)


def test_every_term_of_the_ontology_is_used(written):
    ontology = (ROOT / "ontology" / "capgate.ttl").read_text(encoding="utf-8")
    declared = set(re.findall(r"^cg:(\w+) a ", ontology, re.MULTILINE))
    used = set(re.findall(r"cg:(\w+)", written))
    assert used == declared - UNSTATED_CLASSES - ONLY_FOR_LINT


def test_a_soak_counts_its_decisions(tmp_path, capsys):
    assert soak.soak(30, 0, partial(soak.on_policy, folder=tmp_path)) == 0
    assert re.fullmatch(r"30 decisions .*: 0 disagreements\n", capsys.readouterr().out)


def test_a_soak_reports_an_error_and_goes_on(capsys, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "")  # The soak sets it, and this puts it back.
    monkeypatch.setattr(soak, "trials", lambda *_: 1 / 0)
    assert soak.soak(soak.PER_POLICY + 1, 7, partial(soak.on_seed, None, math.inf)) == 2
    assert re.match(r"seed 7:.*ZeroDivisionError.*seed 8:", capsys.readouterr().out, re.DOTALL)


def test_a_soak_names_the_seed_of_a_disagreement(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(oracle, "decide", lambda *_: oracle.Answer("deny", set(), {}))
    assert soak.soak(1, 7, partial(soak.on_policy, folder=tmp_path)) == 1
    assert capsys.readouterr().out.startswith("seed 7, request 0: ")
