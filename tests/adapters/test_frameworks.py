"""What holds in every framework."""

import asyncio
import subprocess
import sys
from functools import partial
from typing import Annotated

import pytest
from pydantic import AfterValidator

from capgate_kg import Gate
from tests.adapters.hosts import LangChain, OpenAIAgents, PydanticAI
from tests.support import DATA

SMALL, LARGE = {"order": "A", "amount": 100}, {"order": "A", "amount": 600}


@pytest.fixture(params=[LangChain, OpenAIAgents, PydanticAI])
def framework(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def host(request, framework, gate):
    return partial(framework, gate, request.param == "async", approver="team-lead")


def test_allow(host, spent):
    run = host().start(SMALL)
    assert (run.ran, run.told, run.question, spent()) == ([100], "refunded", None, 100)


def test_deny(host, spent):
    run = host(facts={"disputed": True}).start(SMALL)
    assert (run.ran, run.question, spent()) == ([], None, 0)
    assert "already reversing" in run.told


def test_an_approved_call_runs_and_is_charged_once(host, gate, spent):
    run = host().start(LARGE)
    assert (run.ran, spent()) == ([], 0)
    assert "exceeds limit 500" in run.question
    assert (run.approve().ran, run.told, spent()) == ([600], "refunded", 600)
    assert [entry["approver"] for entry in gate.audit(event="approval")] == ["team-lead"]
    again = host().start(LARGE)
    assert again.question
    assert not again.ran


def test_a_rejection_reaches_the_model_and_the_ledger(host, gate, spent):
    run = host().start(LARGE).reject("too much")
    assert (run.ran, spent(), gate.requests()) == ([], 0, [])
    assert "rejected by team-lead: too much" in run.told
    assert len(gate.audit(event="rejection")) == 1


def test_a_rejection_with_a_long_reason_is_recorded(framework, gate):
    framework(gate, approver="team-lead").start(LARGE).reject("no " * 1000)
    assert len(gate.audit(event="rejection")) == 1


@pytest.mark.parametrize(("answer", "ran"), [("reject", []), ("approve", [100])])
def test_a_call_that_became_allowed_during_the_pause(host, gate, spent, answer, ran):
    earlier = [gate.admit("refund-agent", "refund", args={"amount": 500}) for _ in range(2)]
    run = host().start(SMALL)
    assert run.question
    for each in earlier:
        gate.release(each.id)
    getattr(run, answer)()
    assert (run.ran, spent()) == (ran, sum(ran))


def test_an_approval_does_not_override_a_new_denial(host, spent):
    facts = {"disputed": False}
    run = host(facts=facts).start(LARGE)
    facts["disputed"] = True
    assert (run.approve().ran, spent()) == ([], 0)
    assert "denied" in run.told


@pytest.mark.parametrize("amount", [1500, 9999])
def test_arguments_edited_upward_are_judged_again(host, gate, spent, amount):
    run = host().start(LARGE).edit({"order": "A", "amount": amount})
    assert (run.ran, spent(), gate.audit(event="approval")) == ([], 0, [])


@pytest.mark.parametrize("framework", [LangChain, PydanticAI])
def test_arguments_edited_downward_run(host, spent):
    assert (host().start(LARGE).edit(SMALL).ran, spent()) == ([100], 100)


def test_a_default_that_the_model_left_out_is_judged(host):
    run = host().start({"order": "A"})
    assert "amount 700" in run.question
    assert run.approve().ran == [700]


def test_a_harmless_default_does_not_pause(host):
    def refund(amount: float = 5) -> str:
        """Refund."""
        return f"sent {amount}"

    assert host(function=refund).start({}).told == "sent 5"


def test_what_a_validator_makes_is_judged(host):
    def refund(amount: Annotated[int, AfterValidator(lambda amount: amount * 100)]) -> str:
        """Refund."""
        return f"sent {amount}"

    assert "amount 600" in host(function=refund).start({"amount": "6"}).question
    assert host(function=refund).start({"amount": 2}).told == "sent 200"


def test_invalid_arguments_are_not_charged(host, spent):
    assert (host().start({"amount": 100}).ran, spent()) == ([], 0)


@pytest.mark.parametrize(("approver", "amount"), [(None, 600), ("team-lead", 2500)])
def test_with_nobody_to_ask_the_call_is_held(host, gate, approver, amount):
    args = {"order": "A", "amount": amount}
    run = host(approver=approver).start(args)
    (held,) = gate.requests()
    assert (run.ran, run.question) == ([], None)
    assert held["id"] in run.told
    assert "finance-lead" in run.told
    gate.approve(held["id"], "finance-lead")
    assert host(approver=approver).start(args).ran == [amount]
    assert host(approver=approver).start(args).ran == []


def test_a_gate_error_blocks_and_is_logged(host, framework, tmp_path, caplog):
    (tmp_path / "broken.db").write_text("This is not a database, and is long enough to tell.")
    broken = Gate.load(DATA / "refunds", ledger=tmp_path / "broken.db")
    run = framework(broken, *host.args[1:], **host.keywords).start(SMALL)
    assert run.ran == []
    assert "LedgerError" in run.told
    assert "broken.db" in caplog.text


def test_the_runs_context_supplies_facts_and_the_user(framework, gate):
    options = {
        "facts": lambda context, tool, args: {"disputed": args["order"] in context["disputed"]},
        "acting_for": lambda context: context["user"],
    }

    def ran(**context):
        return framework(gate, context=context, **options).start(SMALL).ran

    assert ran(user="team-lead", disputed=[]) == [100]
    assert ran(user="team-lead", disputed=["A"]) == []
    assert ran(user="stranger", disputed=[]) == []


def test_a_misspelt_option_is_refused(framework, gate):
    with pytest.raises(TypeError, match="actingfor"):
        framework(gate, actingfor="team-lead").start(SMALL)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)


def test_the_gate_and_the_hook_import_nothing_heavy():
    done = python(
        "import sys, capgate_kg.cli.plain.hook, capgate_kg.gate.gate; print(*sys.modules)"
    )
    heavy = {"langchain", "langgraph", "agents", "pydantic_ai", "pydantic", "asyncio", "typer"}
    assert "capgate_kg.gate.gate" in done.stdout.split()
    assert heavy.isdisjoint(done.stdout.split())


@pytest.mark.parametrize(
    ("extra", "package"),
    [("langchain", "langchain"), ("openai-agents", "agents"), ("pydantic-ai", "pydantic_ai")],
)
def test_a_missing_extra_names_the_install_command(extra, package):
    module = f"capgate_kg.adapters.{extra.replace('-', '_')}"
    done = python(f"import sys; sys.modules[{package!r}] = None; import {module}")
    assert f'pip install ".[{extra}]"' in done.stderr


def test_options_may_be_async_functions(host):
    async def facts(context, tool, args):
        await asyncio.sleep(0)
        return {"disputed": args["order"] == "B"}

    async def name(context):
        return "finance-lead"

    host = partial(host, facts=facts, acting_for=name, target=name)
    assert host().start(SMALL).ran == [100]
    assert "denied" in host().start({"order": "B", "amount": 5}).told
    assert "rejected by team-lead" in host().start(LARGE).reject().told


@pytest.mark.parametrize("option", ["facts", "acting_for", "approver", "target"])
def test_an_option_that_fails_keeps_its_words_from_the_model(framework, gate, option):
    def broken(*_):
        raise KeyError("hunter2")

    run = framework(gate, **{option: broken}).start(SMALL)
    assert run.ran == []
    assert "KeyError" in run.told
    assert "hunter2" not in run.told


def test_a_refusal_quotes_only_arguments_that_the_model_gave(framework, gate):
    def refund(amount: Annotated[int, AfterValidator(lambda amount: amount + 481516)]) -> None:
        """Refund."""

    told = framework(gate, function=refund).start({"amount": 0}).told
    assert "over-limit" in told
    assert "481516" not in told
    assert "amount 600" in framework(gate).start({"order": "A", "amount": "600"}).told
    assert "amount 700" in framework(gate).start({"order": "A"}).told
