"""`hook install`, `hook check` and `hook uninstall`. The hook itself is in `plain`."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from capgate_kg.adapters.hook.events import HOSTS
from capgate_kg.adapters.hook.remote import link_to
from capgate_kg.adapters.hook.setup import check as checking
from capgate_kg.adapters.hook.setup import install as installing
from capgate_kg.adapters.hook.setup.settings import write
from capgate_kg.adapters.settings import check_names
from capgate_kg.cli import options
from capgate_kg.cli.exits import ERROR, UsageError
from capgate_kg.cli.loading import data_sources, ledger_location
from capgate_kg.cli.observing import checked
from capgate_kg.cli.output import print_json, say, wants_json
from capgate_kg.gate import Gate
from capgate_kg.gate.observer import announced
from capgate_kg.gate.remote.facts import facts_service
from capgate_kg.gate.sources import is_url
from capgate_kg.ledger.location import file_at
from capgate_kg.user_folders import default_path

hook = typer.Typer()

_Name = Literal["claude", "codex", "gemini", "copilot"]
Host = Annotated[_Name, typer.Argument(metavar="HOST", help="claude, codex, gemini or copilot.")]


@hook.command()
def install(
    host: Host,
    policy: options.Policy = None,
    data: options.Data = None,
    agent: options.Agent = None,
    approver: Annotated[
        str | None, typer.Option(metavar="NAME", help="The human who answers the prompts.")
    ] = None,
    acting_for: options.ActingFor = None,
    ledger: options.Ledger = None,
    facts_from: options.FactsFrom = None,
    server: options.Server = None,
    http: Annotated[
        bool,
        typer.Option("--http", help="Have Claude Code call a --server on this machine itself."),
    ] = False,
    observing: options.Observing = None,
) -> int:
    """Put the gate in front of a coding agent, in every folder.

    With no options, it uses your own copy of the example policy, coding-agent and owner.
    """
    if http and (server is None or host != "claude"):
        raise UsageError("--http is for claude, and needs --server URL")
    if server is not None and (policy or data or ledger or approver):
        raise UsageError("--server cannot go with -p, --data, --ledger or --approver")
    if facts_from is not None:
        if server is not None:
            raise UsageError("--server cannot go with --facts-from: give that to capgate-kg serve")
        facts_service(facts_from)
    checked(observing, policy, None, server)
    if server is None:
        sources = policy or [installing.example_policy()]
        who = {"agent": agent or installing.AGENT, "acting_for": acting_for, "approver": approver}
        words, next_step = _local(sources, data_sources(data), ledger_location(ledger), who)
        words += [f"--observing={announced(observing).path}"] if observing else []
        words += [f"--facts-from={facts_from}"] if facts_from else []
    else:
        link = link_to(server, None)
        me, server = link.get("/v1/me"), link.url
        own = installing.AGENT if me["kind"] == "host" else me["name"]
        who, next_step = {"agent": agent or own, "acting_for": acting_for}, ""
        words = [f"--server={server}", f"--token-file={installing.token_file(host)}"]
        if not http:
            write(installing.token_file(host), os.environ["CAPGATE_TOKEN"])
        if me["kind"] != "host" and not me.get("machine"):
            next_step = "This token supplies no facts and prompts nobody: make one with --machine."
    if http and server:
        path = installing.install_http(server, who)
    else:
        words += [f"--{key.replace('_', '-')}={name}" for key, name in who.items() if name]
        path = installing.install_command(host, words)
    say(f"Added the hook to {path}. To undo that: capgate-kg hook uninstall {host}")
    for line in next_step.splitlines():
        say(line)
    code = check(host, "text")
    return 0 if observing else code


@hook.command()
def check(
    host: Annotated[
        _Name | None, typer.Argument(metavar="[HOST]", help="Default: each that has the hook.")
    ] = None,
    format: options.Format = None,
) -> int:
    """Say whether the gate is in force in this folder, and what can get past it.

    Exits 1 if it is not.
    """
    found = [checking.check(each) for each in ([host] if host else HOSTS)]
    found = [each for each in found if each["installed"]] or found
    if wants_json(format):
        print_json(found)
    for each in () if wants_json(format) else found:
        say(f"{HOSTS[each['host']]}: the gate is {'' if each['in_force'] else 'NOT '}in force.")
        for problem in each["problems"]:
            say(f"  {problem}")
        for line in each["gaps"] and ["What can get past it:", *(f"- {g}" for g in each["gaps"])]:
            say(f"  {line}")
    return 0 if all(each["in_force"] for each in found) else ERROR


@hook.command()
def uninstall(host: Host) -> None:
    """Take the hook out of a coding agent's settings. Your policy and ledger stay."""
    path = installing.uninstall(host)
    say(f"Took the hook out of {path}." if path else f"{HOSTS[host]}'s settings have no hook.")


def _local(
    sources: list[str], data: list[str], ledger: str | None, who: dict[str, str | None]
) -> tuple[list[str], str]:
    """The hook's options, and what to tell the user. Nothing is installed that would not load."""
    if any(
        re.search(r"://[^/]*:[^/]*@|password=", each) for each in (*sources, *data, ledger or "")
    ):
        raise UsageError("a URL with a password would put that in the host's settings")
    gate = Gate.load(sources, data=data)
    if who["approver"] is None and (owner := gate.authority.principal(installing.APPROVER)):
        who["approver"] = owner.name if owner.is_human else None
    check_names(gate, str(who["agent"]), who["acting_for"], who["approver"])
    sources = list(map(installing.out_of_reach, sources))
    data = [each if is_url(each) else str(Path(each).absolute()) for each in data]
    # Named in full, since a host's environment may not be this shell's.
    place = ledger if ledger and "://" in ledger else file_at(ledger or default_path())
    words = [*(f"--policy={each}" for each in sources), *(f"--data={each}" for each in data)]
    unasked = "" if who["approver"] else "\nWith no --approver, nobody is prompted: calls are held."
    return [*words, f"--ledger={place}"], f"Its policy is {', '.join(sources)}.{unasked}"
