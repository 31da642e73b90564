import json

import pytest

from tests.support import CASE_FILES, DATA, data_of, write_policy

REFUND = {"agent": "Senior-Support-Agent", "capability": "Process-Refund", "amount": 600}


@pytest.fixture
def run(cli, tmp_path):
    def run(*cases, policy=DATA / "support", options=()):
        path = tmp_path / "cases.jsonl"
        lines = "".join(f"{json.dumps(case)}\n\n" for case in cases)
        path.write_text(lines, encoding="utf-8-sig", newline="\r\n")
        return cli("test", "-p", policy, path, *options)

    return run


@pytest.mark.parametrize("cases", CASE_FILES, ids=lambda p: p.parent.name)
def test_the_examples_pass(cli, cases):
    data = ("--data", path) if (path := data_of(cases.parent)) else ()
    code, out, _ = cli("test", "-p", cases.parent, *data, cases)
    assert (code, json.loads(out)["failures"]) == (0, [])


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        ({"expect": "allow"}, "expected allow, got escalate"),
        ({"expect": ["allow", "deny"]}, "expected allow or deny, got escalate"),
        ({"expect": "escalate", "codes": []}, "expected codes [], got [over-limit]"),
        ({}, 'needs "expect"'),
        ({"expect": []}, 'needs "expect"'),
        ({"expect": "escalated"}, "did you mean escalate?"),
        ({"expect": [{}]}, "choose from allow"),
        ({"expect": "escalate", "codes": "over-limit"}, "must be a list"),
        ({"expect": "escalate", "codes": ["overlimit"]}, "did you mean over-limit?"),
        ({"expect": "escalate", "code": []}, "did you mean codes?"),
        ({"expect": "escalate", "amount": -1}, "is negative"),
    ],
)
def test_a_failure_is_placed_and_the_rest_still_run(run, expectation, message):
    good = REFUND | {"expect": ["escalate", "deny"], "codes": ["over-limit"], "note": "fine"}
    code, out, _ = run(good, REFUND | expectation, good)
    report = json.loads(out)
    (failure,) = report["failures"]
    assert (code, report["passed"], failure["line"]) == (1, 2, 3)
    assert message in failure["message"]


def test_text_gives_the_note_and_the_reasons(run):
    out = run(REFUND | {"expect": "allow", "note": "VIP"}, options=("--format", "text")).out
    assert out.endswith(
        "cases.jsonl:1: expected allow, got escalate (VIP)\n"
        "  amount 600 exceeds limit 500 USD\n"
        "0 of 1 case passed\n"
    )


def test_an_empty_file_is_no_pass(run):
    code, _, err = run()
    assert code == 1
    assert "holds no case" in err


def test_cases_have_their_own_time_and_never_meet_a_ledger(run, tmp_path, monkeypatch):
    policy = write_policy(
        tmp_path,
        """
        ex:a a cg:Agent ; cg:hasCapability ex:pay ;
            cg:validUntil "2001-01-01T00:00:00Z"^^xsd:dateTime .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:pot .
        ex:pot a cg:Budget ; cg:limit 10 .
        """,
    )
    ledger = tmp_path / "ledger"
    ledger.write_text("not a database")
    monkeypatch.setenv("CAPGATE_LEDGER", str(ledger))
    pay = {"agent": "a", "capability": "pay", "at": "2000-01-01T00:00:00Z"}
    whole = pay | {"amount": 10, "expect": "allow"}
    over = pay | {"amount": 11, "expect": "escalate", "codes": ["over-budget"]}
    assert run(whole, whole, over, policy=policy).code == 0
