"""`capgate-kg scenario`: short stories whose verdicts are decided live from data/."""

from typing import Annotated, Literal, NamedTuple

import typer

from capgate_kg.bundled import ROOT
from capgate_kg.cli import options
from capgate_kg.cli.output import print_json, say, wants_json
from capgate_kg.cli.verdicts import print_decision
from capgate_kg.decision.request import Request
from capgate_kg.gate import Gate
from capgate_kg.gate.cases import EmptyBooks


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

app = typer.Typer()


@app.command()
def scenario(
    name: Annotated[
        Literal["support-refund", "devops-latency"],
        typer.Argument(metavar="NAME", help="A support desk's refund, or an outage in AWS."),
    ],
    format: options.Format = None,
) -> None:
    """Watch an example policy allow, escalate and deny."""
    folder, title, steps = SCENARIOS[name]
    gate, books = Gate.load(ROOT / "data" / folder), EmptyBooks()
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
