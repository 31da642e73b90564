"""Whatever goes wrong, there is one message, no verdict and a code that is not 0."""

import os
import signal
import subprocess
import sys

import pytest

from capgate_kg import Gate
from tests.support import COMMAND, DATA, PREFIXES, ROOT, run_cli

SUPPORT = DATA / "support"
REFUND = ("--agent", "Senior-Support-Agent", "--capability", "Process-Refund")
ALLOWED = ("authorize", "-p", SUPPORT, *REFUND, "--amount", "1")
AGENT = PREFIXES + "ex:a a cg:Agent .\n"

BAD_POLICIES = {
    "empty": (b"", "empty"),
    "truncated": (AGENT.encode()[:-8], "policy.ttl:5"),
    "binary": (bytes(range(256)), "not UTF-8"),
    "no principal": (PREFIXES.encode(), "principal"),
    "misspelt": (f'{AGENT}ex:p a cg:Prohibition ; cg:forbid "x" .'.encode(), "cg:forbids?"),
    "cycle": (f"{AGENT}ex:r a cg:Role ; cg:hasRole ex:r .".encode(), "ex:r"),
}


def assert_refused(outcome, code, cause):
    assert (outcome.code, outcome.out) == (code, "")
    assert cause in outcome.err
    assert all(line.startswith("error: ") for line in outcome.err.splitlines())
    assert "unexpected" not in outcome.err.split(":")[1]


@pytest.mark.parametrize(("data", "cause"), BAD_POLICIES.values(), ids=BAD_POLICIES)
def test_a_bad_policy(cli, tmp_path, data, cause):
    path = tmp_path / "policy.ttl"
    path.write_bytes(data)
    assert_refused(cli("authorize", "-p", path, "--agent", "a", "--capability", "x"), 1, cause)
    assert cli("validate", path).code == 1


def test_deeply_nested_triple_terms_crash_nothing(tmp_path):
    path = tmp_path / "policy.ttl"
    path.write_text(f"{AGENT}ex:a ex:p {'<<( ex:a ex:p ' * 20_000}1{' )>>' * 20_000} .")
    result = run_cli("authorize", "-p", path, *REFUND)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"error: {path}:6: RDF 1.2 terms (<< >>) are not allowed\n"


@pytest.mark.parametrize(
    "line",
    [
        ("authorize", "-p", "absent", *REFUND),
        ("authorize", "--agent-path", "absent", *REFUND),
        ("authorize", "-p", SUPPORT, "--batch", "absent"),
        ("test", "-p", SUPPORT, "absent"),
    ],
)
def test_a_missing_file(cli, line):
    outcome = cli(*line)
    assert_refused(outcome, 1, "absent: ")
    assert outcome.err.endswith("no such file or directory\n")


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        *(("--amount", bad, "not a number") for bad in ("nan", "inf", "", "1,000", "1_0", "$5")),
        ("--amount", "-1", "negative"),
        ("--args", "{'a': 1}", "--args: not valid JSON"),
        ("--args", "null", "--args must be a JSON object"),
        ("--facts", '{"a": 1, "a": 2}', "appears twice"),
        ("--acting-for", "", "acting_for must have"),
        ("--at", "2030-01-01", "not a time with a zone"),
    ],
)
def test_a_malformed_request(cli, option, value, cause):
    assert_refused(cli("authorize", "-p", SUPPORT, *REFUND, option, value), 1, cause)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (("authorize", *REFUND), "no policy"),
        (("authorize", "-p", SUPPORT), "give --agent"),
        (("authorize", "-p", SUPPORT, "--agent", "a"), "give --capability"),
        (("authorize", "-p", SUPPORT, "--batch", "-", "--acting-for", "a"), "--acting-for cannot"),
        ((*ALLOWED, "--amount=600"), "--amount is given more than once"),
        ((*ALLOWED, "--ledger", ""), "--ledger is empty"),
        (("authorize", "-p", SUPPORT, "--batch", ""), "--batch is empty"),
        (("authorize", "--agent-path", "", *REFUND), "--agent-path is empty"),
        (("authorize", "-p", SUPPORT, "--capability", "x"), "give --agent NAME\n"),
        ((*ALLOWED, "--ledger", "--acting-for=nobody"), "--ledger has no value"),
        ((*ALLOWED, "--ledger", "-pnever.ttl"), "--ledger has no value"),
        (("admit", *ALLOWED[1:], "--unit", "--acting-for=nobody"), "--unit has no value"),
        (("proxy", "--agent", "a", "--approver", "--acting-for=b", "true"), "has no value"),
        (("audit", "verify", "--ledger", "--head=0"), "--ledger has no value"),
        (("validate", SUPPORT, "--format", "text", "--format", "json"), "more than once"),
    ],
)
def test_wrong_usage(cli, line, cause):
    assert_refused(cli(*line), 2, cause)


@pytest.mark.parametrize("command", ["authorize", "admit", "plan", "hook"])
@pytest.mark.parametrize("flag", ["--help", "-h"])
def test_help_beside_a_request_is_no_allow(cli, command, flag):
    code, out, err = cli(command, "-p", SUPPORT, "--agent", "nobody", flag)
    assert code == 2
    assert f"capgate-kg {command}" in out
    assert "--help gives no verdict" in err


def test_a_batch_on_a_closed_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert_refused(cli("authorize", "-p", SUPPORT, "--batch", "-"), 1, "input is closed")


@pytest.mark.parametrize("line", [(), ("autorize",), (*ALLOWED, "extra"), (*ALLOWED, "--uni", "x")])
def test_usage_that_typer_refuses(cli, line):
    assert cli(*line).code == 2


@pytest.mark.parametrize("route", [(), ("--",)], ids=["plain", "typer"])
@pytest.mark.parametrize(
    ("error", "message"),
    [(KeyboardInterrupt(), "interrupted"), (KeyError("x"), "unexpected KeyError: 'x'")],
)
def test_a_fault_while_deciding(cli, monkeypatch, route, error, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(Gate, "authorize", fail)
    assert cli(*ALLOWED, *route) == (1, "", f"error: {message}\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("line", [ALLOWED, ("scenario", "support-refund")])
def test_a_closed_pipe(line, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    child = subprocess.run(
        [*COMMAND, *line], stdout=writer, stderr=subprocess.PIPE, env=environment
    )
    os.close(writer)
    assert child.returncode == 1
    assert child.stderr == b"error: the output was closed before the answer was written\n"


def test_ctrl_c_in_a_batch():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "authorize", "-p", SUPPORT, "--batch", "-"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as child:
        child.stdin.write(b"{}\n")
        child.stdin.flush()
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert (child.wait(), child.stderr.read()) == (1, b"error: interrupted\n")


def test_a_terminal_that_cannot_show_a_name():
    line = ("authorize", "-p", SUPPORT, "--agent", "返", "--capability", "x", "--format", "text")
    result = run_cli(*line, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr) == (4, "")
    assert r"\u8fd4" in result.stdout


@pytest.mark.parametrize(("command", "code"), [("authorize", 1), ("hook", 2)])
def test_a_broken_installation(command, code):
    script = "import sys; sys.modules['pyoxigraph'] = None; import capgate_kg.__main__"
    line = [sys.executable, "-c", script, command, "-p", SUPPORT, "--agent", "a"]
    child = subprocess.run(line, input="{}", capture_output=True, text=True, cwd=ROOT)
    assert child.returncode == code
    assert child.stderr
    assert "Traceback" not in child.stderr
