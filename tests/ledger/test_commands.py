import json
import subprocess
import sys

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.ledger.support import run_sql
from tests.support import DATA

CALL = ("--agent", "refund-agent", "--capability", "refund")
STEP = '{"capability": "refund", "args": {"amount": 400}}'


@pytest.fixture
def run(cli, location, monkeypatch):  # noqa: F811
    monkeypatch.setenv("CAPGATE_POLICY", str(DATA / "refunds"))
    monkeypatch.setenv("CAPGATE_LEDGER", location)
    return cli


def admit(run, args, *more):
    return run("admit", *CALL, "--args", json.dumps(args), *more)


def test_hold_approve_run_release(run, monkeypatch):
    code, out, _ = admit(run, {"amount": 600})
    held = json.loads(out)
    assert (code, held["status"], held["approvers"][0]["name"]) == (3, "held", "team-lead")
    assert json.loads(run("requests", "--for", "team-lead").out)[0]["id"] == held["id"]
    assert run("requests", "--for", "team-led").code == 2
    refused = run("approve", held["id"], "--as", "refund-agent")
    assert (refused.code, refused.out) == (1, "")
    assert run("approve", held["id"], "--as", "team-lead", "--valid-for", "soon").code == 2
    assert run("approve", held["id"], "--as", "team-lead", "--valid-for", "PT5M").code == 0
    assert admit(run, {"amount": 600}).code == 0
    assert json.loads(run("budgets").out)[0]["left"] == "400"

    monkeypatch.delenv("CAPGATE_POLICY")
    assert [run("release", held["id"]).code for _ in range(2)] == [0, 1]
    assert json.loads(run("requests", held["id"]).out)["status"] == "used"
    assert [entry["seq"] for entry in json.loads(run("audit", "--limit", 2).out)] == [3, 4]
    assert len(run("audit", "export", "--event", "admit").out.splitlines()) == 2


def test_a_broken_policy_stops_no_command_that_needs_none(run, monkeypatch, tmp_path):
    call = ("--agent", "refund-agent", "--capability", "send_voucher")
    sent = json.loads(run("admit", *call, "--args", '{"customer": 7}').out)
    monkeypatch.setenv("CAPGATE_POLICY", str(tmp_path / "gone.ttl"))
    assert run("release", sent["id"], "--format", "text").out.endswith("1 call to Vouchers.\n")
    for words in ((), ("head",), ("verify",), ("export",), ("verify", "-p", "gone.ttl")):
        assert run("audit", *words).code == 0


def test_mistyped_names_are_pointed_out(run):
    for command in ("requests", "audit"):
        assert "Nothing has been written" in run(command, "--format", "text").out
    held = json.loads(admit(run, {"amount": 600}).out)
    assert "did you mean team-lead?" in run("approve", held["id"], "--as", "team-led").err


def test_a_rejected_call_exits_as_denied(run):
    held = json.loads(admit(run, {"amount": 600}).out)
    assert run("reject", held["id"], "--as", "team-lead", "--reason", "a duplicate").code == 0
    code, out, _ = admit(run, {"amount": 600}, "--format", "text")
    assert (code, out.split()[0]) == (4, "deny")
    assert "rejected by team-lead: a duplicate" in out


def test_an_approver_sees_all_of_the_arguments_as_text(run):
    admit(run, {"amount": 600, "to": "Zoë\x1b[2J\u202e\\u00e9", "note": "x" * 5000})
    out = run("requests", "--format", "text").out
    assert r'"Zoë\x1b[2J\u202e\\u00e9"' in out
    assert "x" * 5000 in out


def test_admit_takes_no_time(run, tmp_path):
    assert admit(run, {"amount": 1}, "--at", "2030-01-01T00:00:00Z").code == 2
    line = '{"agent": "refund-agent", "capability": "refund", "at": "2030-01-01T00:00:00Z"}'
    (tmp_path / "calls.jsonl").write_text(line)
    code, out, _ = run("admit", "--batch", tmp_path / "calls.jsonl")
    assert (code, list(json.loads(out))) == (1, ["error"])


def test_verify_exits_1_for_a_broken_or_absent_log(run, location):
    for command in ("verify", "head", "export"):
        assert "does not exist" in run("audit", command).err
    admit(run, {"amount": 1})
    head = json.loads(run("audit", "head").out)["head"]
    assert run("audit", "verify", "--head", head).code == 0
    assert run("audit", "--ledger", "other.db", "verify").code == 2
    run_sql(location, "DELETE FROM capgate_audit")
    assert run("audit", "verify").code == 1


@pytest.mark.parametrize(
    "text",
    [f"{STEP}\n" * 3, "\ufeff" + f"{STEP}\r\n\r\n" * 3, f"\ufeff\n[{STEP},\n{STEP},\n{STEP}]\n"],
    ids=["lines", "windows", "list"],
)
def test_plan_files(run, tmp_path, text):
    (tmp_path / "plan").write_bytes(text.encode())
    code, out, _ = run("plan", tmp_path / "plan", "--agent", "refund-agent")
    verdicts = [step["decision"] for step in json.loads(out)["steps"]]
    assert (code, verdicts) == (3, ["allow", "allow", "escalate"])


def test_admit_starts_without_heavy_imports(cli):  # noqa: F811
    words = ["admit", "-p", str(DATA / "refunds"), *CALL, "--args", '{"amount": 1}']
    assert cli(*words).code == 0
    command = [sys.executable, "-X", "importtime", "-m", "capgate_kg", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"typer", "rdflib", "psycopg", "asyncio", "logging", "urllib.request"}


def test_a_target_is_shown_and_binds_the_approval(run):
    held = json.loads(admit(run, {"amount": 600}, "--target", "staging").out)
    assert "for 600 USD on staging" in run("requests", "--format", "text").out
    run("approve", held["id"], "--as", "team-lead")
    codes = [admit(run, {"amount": 600}, "--target", each).code for each in ("prod", "staging")]
    assert codes == [3, 0]
    assert "on staging" in run("audit", "--format", "text").out
    assert run("release", held["id"], "-p", DATA / "support").code == 1
    assert run("release", held["id"], "-p", DATA / "refunds").code == 0


def test_an_approver_states_the_amount(run):
    approve = ("approve", json.loads(admit(run, {"amount": "$1,200.00"}).out)["id"])
    assert "give --amount (USD) for Daily-Refunds" in run("requests", "--format", "text").out
    assert run(*approve, "--as", "finance-lead").code == 1
    assert run(*approve, "--as", "finance-lead", "--amount", "1200.00").code == 0
    assert admit(run, {"amount": "$1,200.00"}).code == 0
    assert json.loads(run("budgets").out)[0]["spent"] == "1200"


def test_a_page_of_requests_says_how_to_go_on(run):
    first, second = (json.loads(admit(run, {"amount": n}).out)["id"] for n in (601, 602))
    _, out, err = run("requests", "--limit", 1)
    assert ([each["id"] for each in json.loads(out)], f"--after {first}" in err) == ([first], True)
    _, out, err = run("requests", "--after", first)
    assert ([each["id"] for each in json.loads(out)], err) == ([second], "")
