import gc
import io
import json
import subprocess
import sys
import tracemalloc

import pytest

from capgate_kg.decision.request import MAX_REQUEST_BYTES
from tests.support import COMMAND, DATA

BATCH = ("authorize", "-p", DATA / "support", "--batch")
REFUND = '{"agent": "Senior-Support-Agent", "capability": "Process-Refund", "amount": %s}'
ALLOW, ESCALATE = REFUND % 1, REFUND % 600
DENY = '{"agent": "nobody", "capability": "x"}'


@pytest.fixture
def batch(cli, tmp_path):
    def run(text, *options):
        path = tmp_path / "requests.jsonl"
        path.write_bytes(text.encode(errors="surrogateescape"))
        return cli(*BATCH, path, *options)

    return run


def verdicts(out):
    return [json.loads(line).get("decision", "error") for line in out.splitlines()]


@pytest.mark.parametrize(
    ("lines", "expected", "code"),
    [
        ([ALLOW, ALLOW], ["allow", "allow"], 0),
        ([ESCALATE, ALLOW], ["escalate", "allow"], 3),
        ([DENY, ESCALATE], ["deny", "escalate"], 4),
        (["{", DENY, ALLOW], ["error", "deny", "allow"], 1),
    ],
)
def test_lines_keep_their_order_and_the_worst_sets_the_exit_code(batch, lines, expected, code):
    result = batch("\n".join(lines))
    assert (verdicts(result.out), result.code) == (expected, code)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (REFUND % "NaN", "NaN is not a number"),
        (REFUND % -1, "is negative"),
        (REFUND % "true", "is not a number"),
        (REFUND % "1e999999", "is not a number"),
        (REFUND % '600, "amount": 1', "appears twice"),
        (REFUND % '1, "amonut": 600', "did you mean amount?"),
        ('{"agent": "x"}', 'no "capability"'),
        ("[]", "must be a JSON object"),
        ("\udcff\udcfe", "not UTF-8"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_named_and_the_batch_goes_on(batch, line, cause):
    first, second = map(json.loads, batch(f"\n{line}\n{ALLOW}\n").out.splitlines())
    assert first["error"].startswith("line 2: ")
    assert cause in first["error"]
    assert second["decision"] == "allow"


@pytest.mark.parametrize("extra", [1, 2, 3, MAX_REQUEST_BYTES + 50])
def test_no_part_of_an_overlong_line_is_a_request(batch, extra):
    out = batch(f"{ALLOW.rjust(MAX_REQUEST_BYTES + extra)}\n{DENY}\n").out
    assert verdicts(out) == ["error", "deny"]
    assert "larger than 16 MiB" in out


def test_a_bom_crlf_and_blank_lines_change_nothing(batch):
    clean = batch(f"{ALLOW}\n{DENY}\n")
    assert verdicts(clean.out) == ["allow", "deny"]
    assert batch(f"\ufeff{ALLOW}\r\n\r\n \t\r\n{DENY}") == clean
    assert batch(f"\ufeff\r\n{ALLOW}\r\n{DENY}\r\n\r\n") == clean


def test_an_empty_batch_is_no_allow(batch):
    assert batch("\n") == (1, "", "error: the batch holds no request\n")


def test_approvers_come_only_when_asked_for(batch):
    assert "approvers" not in json.loads(batch(ESCALATE).out)
    assert json.loads(batch(ESCALATE, "--approvers").out)["approvers"][0]["name"] == "finance-lead"


def test_text_is_a_line_for_a_line(batch):
    out = batch(f"{ESCALATE}\n{{\n{ALLOW}", "--format", "text").out
    assert [line.split()[0] for line in out.splitlines()] == ["escalate", "error", "allow"]


def test_text_leaves_out_the_turtle_of_a_remedy(batch):
    line = ALLOW.replace("Senior", "Customer")
    out = batch(line, "--format", "text", "--explain").out
    assert out.endswith("resource Financial-System-Access\n")
    assert "Remedy: give" in out
    assert "@prefix" in batch(line, "--explain").out


def test_each_line_is_answered_before_the_next_is_sent(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *BATCH, "-"], **pipes) as child:
        for line, verdict in ((ALLOW, "allow"), ("?", "error"), (DENY, "deny")):
            print(line, file=child.stdin, flush=True)
            assert verdicts(child.stdout.readline()) == [verdict]
    assert child.returncode == 1


def test_memory_does_not_grow_with_the_batch(cli, tmp_path, monkeypatch):
    def peak(lines):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{ALLOW}\n".encode() * lines))
        )
        with (tmp_path / "out").open("w") as out, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", out)
            gc.collect()  # Empties Python's lists of spare objects, whatever ran before.
            tracemalloc.start()
            try:
                assert cli(*BATCH, "-").code == 0
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    cli(*BATCH, tmp_path / "absent")  # Imports and validates, outside the measurement.
    # Python keeps 2,000 spare tuples of a size, so the smaller batch must be longer than that.
    assert peak(9000) < peak(3000) + 100_000
