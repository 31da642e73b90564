"""`observe COMMAND --record FILE …` is that command, with an option that it otherwise hides."""

import os
import sys
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capgate_kg.cli.exits import UsageError

if TYPE_CHECKING:
    from capgate_kg.adapters.hook.events import Event
    from capgate_kg.adapters.hook.notices import Reply
    from capgate_kg.gate import Gate

COMMANDS = ("proxy", "hook", "serve")


def unwrapped(arguments: list[str]) -> list[str]:
    """The line to run. One that names no such command is left for Typer to answer."""
    words = arguments[1:]
    record: list[str] = []
    while words and words[0].partition("=")[0] == "--record":  # It may come before the command.
        taken = 1 if "=" in words[0] else 2
        record, words = record + words[:taken], words[taken:]
    if not words or words[0] not in COMMANDS:
        return arguments
    named = 2 if words[:2] == ["hook", "install"] else 1
    own = words[named : words.index("--") if "--" in words else None]
    if {"-h", "--help"} & set(own):
        return ["observe", "--help"]
    line = [*words[:named], *record, *words[named:]]
    for at, word in enumerate(record + own, named):
        if word.partition("=")[0] == "--record":
            line[at] = "--observing" + word.removeprefix("--record")
            return line
    # The command itself refuses this, and a hook then blocks as it must.
    return [*line[:named], "--observing=", *line[named:]]


def checked(
    record: str | None, policy: list[str] | None, agent: str | None, server: str | None = None
) -> list[str] | None:
    """The values of `-p`. Whoever observes need have no policy yet."""
    if record is None:
        return policy
    if not record:
        raise UsageError("observe needs --record FILE")
    if server is not None:
        raise UsageError("observe does not go with --server: it needs the policy and the ledger")
    if policy or os.environ.get("CAPGATE_POLICY") or not agent:
        return policy
    return [_granting_nothing(agent)]


def watched(gate: "Gate", record: str | None) -> Any:
    return gate if record is None else gate.observe(record)


def quietly(gate: "Gate", record: str) -> Any:
    """For the hook, whose standard error goes to the model along with a refusal."""
    from capgate_kg.gate.observer import Observer
    from capgate_kg.ledger.observations import Record

    return Observer(gate, Record(record))


def with_warning(reply: "Reply", event: "Event", record: str) -> "Reply":
    """The host shows it as each session starts, and has it in its log for each call."""
    from capgate_kg.gate.observer import warning

    words = f"capgate-kg: {warning(Path(record).expanduser().absolute())}"
    if reply.decision == "pass" and event.moment == "start":
        return reply._replace(reason=f"{words} {reply.reason}".strip())
    # With nothing on standard output, Gemini takes standard error for the answer.
    if reply.decision == "pass" and event.moment == "before" and event.host != "Gemini":
        print(words, file=sys.stderr)
    return reply


def _granting_nothing(agent: str) -> str:
    """A policy with the agent alone, among the gate's own files."""
    from pyoxigraph import Literal

    from capgate_kg.policy.vocabulary import CG
    from capgate_kg.user_folders import cache_home

    digest = sha256(agent.encode()).hexdigest()[:32]
    path = Path(cache_home(), "capgate-kg", "observed", f"{digest}.ttl")
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        turtle = f"<urn:capgate:observed:{digest}> a <{CG}Agent> ; <{CG}name> {Literal(agent)} .\n"
        (draft := path.with_suffix(f".{os.getpid()}")).write_text(turtle, encoding="utf-8")
        draft.replace(path)
    return str(path)
