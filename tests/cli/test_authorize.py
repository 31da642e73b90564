import json
import shutil

import pytest

from capgate_kg.syntax import json_text
from tests.support import DATA, outside_data, read_lines, request_of, write_policy

SUPPORT = DATA / "support"
REFUND = ("--agent", "Senior-Support-Agent", "--capability", "Process-Refund")
EXIT_CODES = {"allow": 0, "escalate": 3, "deny": 4}


def options_for(case):
    for key, value in request_of(case).items():
        yield f"--{key.replace('_', '-')}"
        yield value if isinstance(value, str) else json_text.dumps(value)


def assert_cases_hold(cli, policy, cases):
    for case in read_lines(cases):
        code, out, err = cli("authorize", "-p", policy, *options_for(case))
        report = json.loads(out)
        assert (report["decision"], code, err) == (case["expect"], EXIT_CODES[case["expect"]], "")
        if "codes" in case:
            assert {finding["code"] for finding in report["findings"]} == set(case["codes"])


@pytest.mark.parametrize("name", ["support", "office"])
def test_the_examples_hold(cli, name):
    assert_cases_hold(cli, DATA / name, DATA / name / "cases.jsonl")


@pytest.mark.parametrize("name", ["support", "office"])
def test_the_outside_examples_hold(cli, name):
    folder = outside_data("examples")
    assert_cases_hold(cli, folder / f"{name}.ttl", folder / f"{name}.jsonl")


def test_an_escalation_names_its_approver(cli):
    report = json.loads(cli("authorize", "-p", SUPPORT, *REFUND, "--amount", 600).out)
    assert report["reasons"] == ["amount 600 exceeds limit 500 USD"]
    assert report["approvers"] == [{"name": "finance-lead", "level": "Admin"}]
    assert "remedy" not in report


def test_a_forgotten_amount_gets_a_hint_unless_the_policy_reads_it_elsewhere(cli):
    hint = "Hint: give the amount with --amount"
    assert hint in cli("authorize", "-p", SUPPORT, *REFUND, "--format", "text").out
    pay = ("--agent", "assistant", "--capability", "pay", "--args", "{}", "--format", "text")
    out = cli("authorize", "-p", DATA / "office", *pay).out
    assert "the amount belongs at" in out
    assert hint not in out


def test_explain_adds_a_remedy(cli):
    line = ("authorize", "-p", SUPPORT, *REFUND, "--explain", "--amount")
    remedy = json.loads(cli(*line, 600).out)["remedy"]["text"]
    assert f"Remedy: {remedy.splitlines()[0]}" in cli(*line, 600, "--format", "text").out
    assert json.loads(cli(*line, 400).out)["remedy"] is None


@pytest.mark.parametrize(
    ("agent", "capability", "meant"),
    [
        ("senior-suport-agent", "Process-Refund", "Senior-Support-Agent"),
        ("Senior-Support-Agent", "process_refund", "Process-Refund"),
    ],
)
def test_a_misspelt_name_is_denied_with_a_hint(cli, agent, capability, meant):
    line = ("authorize", "-p", SUPPORT, "--agent", agent, "--capability", capability)
    code, out, _ = cli(*line, "--format", "text")
    assert code == 4
    assert f"did you mean {meant}?" in out


def test_text_from_a_request_stays_text(cli):
    name = "[bold]\x1b[2J\nallow\u202e"
    out = cli(
        "authorize", "-p", SUPPORT, "--agent", name, "--capability", name, "--format=text"
    ).out
    assert r"[bold]\x1b[2J\nallow\u202e" in out
    assert all(line.isprintable() and not line.startswith("allow") for line in out.split("\n"))


def test_a_spec_supplies_its_agent(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPGATE_POLICY", str(DATA / "devops"))
    spec = shutil.copy(DATA / "devops-agent.json", tmp_path / "no suffix")
    code, out, _ = cli("authorize", "--agent-path", spec, "--capability", "restart_instance")
    assert (code, json.loads(out)["agent"]) == (3, "devops-latency-investigator")
    merged = ("authorize", "--agent-path", spec, "-p", SUPPORT, "--capability", "read_metrics")
    assert cli(*merged).code == 2
    assert cli(*merged, "--agent", "devops-latency-investigator").code == 0


def test_the_environment_names_the_policy_unless_an_option_does(cli, tmp_path, monkeypatch):
    folder = shutil.copytree(SUPPORT, tmp_path / "my policies: été")
    monkeypatch.setenv("CAPGATE_POLICY", str(folder))
    assert cli("authorize", *REFUND, "--amount", 1).code == 0
    assert cli("test", folder / "cases.jsonl").code == 0
    assert cli("authorize", "-p", DATA / "devops", *REFUND, "--amount", 1).code == 4


def test_every_policy_option_counts(cli, tmp_path):
    freeze = write_policy(tmp_path, 'ex:Freeze a cg:Prohibition ; cg:forbids "Process-*" .')
    assert cli("authorize", "-p", freeze, "--policy", SUPPORT, *REFUND, "--amount", 1).code == 4


def test_a_policy_as_windows_saves_it(cli, tmp_path):
    path = tmp_path / "règles du jour.ttl"
    path.write_text(
        "@prefix cg: <https://w3id.org/capgate#> .\n\n"
        "<#Zoë> a cg:Agent ; cg:hasCapability <#返金> .\n"
        "<#返金> a cg:Capability ; cg:authorizationLevel cg:Public .\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    code, out, _ = cli("authorize", "-p", path, "--agent", "Zoë", "--capability", "返金")
    assert (code, json.loads(out)["capability"]) == (0, "返金")
