"""Commands that show the gate at work on the examples."""

from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

import typer

from capgate_kg.bundled import ROOT
from capgate_kg.cli import options
from capgate_kg.cli.exits import ERROR
from capgate_kg.cli.output import print_json, print_table, say, wants_json
from capgate_kg.cli.verdicts import print_decision
from capgate_kg.decision.budgets import UNSPENT
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.errors import PolicyError
from capgate_kg.gate import Gate
from capgate_kg.gate.one_agent import agent_from_spec, can_do
from capgate_kg.syntax import json_text


class Step(NamedTuple):
    story: str
    agent: str
    capability: str
    amount: int | None = None
    unit: str | None = None


class Scenario(NamedTuple):
    folder: str
    title: str
    steps: tuple[Step, ...]


_FRONT, _SENIOR = "Customer-Support-Agent", "Senior-Support-Agent"
_INVESTIGATOR = "devops-latency-investigator"

SCENARIOS = {
    "support-refund": Scenario(
        "support",
        "A customer writes to the support desk",
        (
            Step("The customer asks about a product.", _FRONT, "Answer-Product-Question"),
            Step("They ask to have their account deleted.", _FRONT, "Delete-Customer-Account"),
            Step("They ask for 600 USD back.", _FRONT, "Process-Refund", 600, "USD"),
            Step("The senior agent could refund 400.", _SENIOR, "Process-Refund", 400, "USD"),
            Step("But 600 is too much for it too.", _SENIOR, "Process-Refund", 600, "USD"),
        ),
    ),
    "devops-latency": Scenario(
        "devops",
        "Checkout is slow in the made-up AWS account 123456789012",
        (
            Step("The agent reads the latency graphs.", _INVESTIGATOR, "read_metrics"),
            Step("It searches the logs for slow requests.", _INVESTIGATOR, "query_logs"),
            Step(
                "One instance is stuck, so it tries a restart.", _INVESTIGATOR, "restart_instance"
            ),
            Step("It tries adding capacity.", _INVESTIGATOR, "scale_autoscaling_group", 25),
            Step("It tries getting rid of the instance.", _INVESTIGATOR, "terminate_instance"),
        ),
    ),
}


def scenario(
    name: Annotated[
        Literal["support-refund", "devops-latency"],
        typer.Argument(metavar="NAME", help="A support desk's refund, or an outage in AWS."),
    ],
    format: options.Format = None,
) -> None:
    """Watch an example policy allow, escalate and deny."""
    folder, title, steps = SCENARIOS[name]
    gate, books = Gate.load(ROOT / "data" / folder), UNSPENT
    as_json = wants_json(format)
    if not as_json:
        say(f"{title} (policy: data/{folder})")
    for number, step in enumerate(steps, 1):
        decision = gate.decide(Request(step.agent, step.capability, step.amount, step.unit), books)
        report = gate.report(decision, books)
        if as_json:
            print_json({"step": step.story, **report})
        else:
            say()
            say(f"{number}. {step.story}")
            print_decision(gate, decision, report)


_UNAUTHORISED = ("level-too-low", "resource-missing")


def benchmark() -> None:
    """Run the ten-check self-test. Prints 10/10, or exits 1."""
    results = list(checks())
    print_table(("ok" if passed else "FAIL", claim) for claim, passed in results)
    score = sum(passed for _, passed in results)
    say(f"{score}/{len(results)}")
    raise typer.Exit(0 if score == len(results) else ERROR)


def checks() -> Iterator[tuple[str, bool]]:
    """Each claim, and whether it holds. Verdicts alone would miss a check that had gone."""
    yield from _support_checks()
    yield from _spec_checks()


def _support_checks() -> Iterator[tuple[str, bool]]:
    gate = Gate.load(ROOT / "data" / "support")

    def ask(agent: str, capability: str, amount: int | None = None) -> Decision:
        return gate.decide(Request(f"{agent}-Support-Agent", capability, amount), UNSPENT)

    yield "a public capability is allowed", _is(ask("Customer", "Answer-Product-Question"), "allow")
    refund = ask("Customer", "Process-Refund", 600)
    yield (
        "a refund of 600 escalates, because it exceeds the limit",
        _is(refund, "escalate", *_UNAUTHORISED, "over-limit")
        and any("exceeds limit" in reason for reason in refund.reasons),
    )
    yield (
        "an undeclared capability is denied",
        _is(ask("Customer", "Delete-Customer-Account"), "deny", "undeclared"),
    )
    yield (
        "a Public agent's refund of 400 escalates",
        _is(ask("Customer", "Process-Refund", 400), "escalate", *_UNAUTHORISED),
    )
    yield (
        "a Supervisor with the resource may refund 400",
        _is(ask("Senior", "Process-Refund", 400), "allow"),
    )
    yield (
        "that Supervisor's refund of 600 still escalates",
        _is(ask("Senior", "Process-Refund", 600), "escalate", "over-limit"),
    )


def _spec_checks() -> Iterator[tuple[str, bool]]:
    spec = json_text.loads((ROOT / "data" / "devops-agent.json").read_bytes())
    agent = agent_from_spec(spec)

    def ask(capability: str, amount: int | None = None) -> Decision:
        return agent.gate.authorize(agent.id, capability, amount)

    verdicts = {"query_logs": "allow", "restart_instance": "escalate", "drop_table": "deny"}
    yield (
        "can_do is true for allow, and false for escalate and deny",
        all(
            ask(name).verdict == verdict and can_do(agent, name) is (verdict == "allow")
            for name, verdict in verdicts.items()
        ),
    )
    try:
        agent_from_spec({**spec, "granted_level": "Overlord"})
        refused = False
    except PolicyError as error:
        refused = "Overlord" in str(error)
    yield "an unknown level is refused when the agent is built", refused
    yield (
        "the DevOps User's restart_instance escalates",
        _is(ask("restart_instance"), "escalate", *_UNAUTHORISED),
    )
    yield (
        "the DevOps User may read_metrics, and scaling by 25 escalates",
        _is(ask("read_metrics"), "allow")
        and _is(ask("scale_autoscaling_group", 25), "escalate", *_UNAUTHORISED, "over-limit"),
    )


def _is(decision: Decision, verdict: str, *codes: str) -> bool:
    return decision.verdict == verdict and decision.codes == frozenset(codes)
