"""`capgate-kg requests`."""

import json
import re
import sys
from typing import Annotated

import typer

from capgate_kg.admission.inbox import Inbox
from capgate_kg.admission.records import MAX_PAGE, PAGE, HeldRequest
from capgate_kg.cli import UsageError, options
from capgate_kg.cli.ledger_options import describe_call, open_ledger, say_none, to_the_second
from capgate_kg.cli.loading import policy_sources
from capgate_kg.cli.output import print_json, print_table, say, wants_json
from capgate_kg.syntax import json_text
from capgate_kg.text import did_you_mean, quoted

app = typer.Typer()


@app.command()
def requests(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Show this one, even if it has ended.")
    ] = None,
    policy: options.Policy = None,
    approver: Annotated[
        str | None,
        typer.Option("--for", metavar="NAME", help="Only those that this human can approve."),
    ] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="NAME", help="Only this agent's.")
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", metavar="N", min=1, max=MAX_PAGE, help="The most to show.")
    ] = PAGE,
    after: Annotated[
        str | None, typer.Option("--after", metavar="ID", help="Start after this call.")
    ] = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the calls that wait for approval, each with its arguments and findings.

    Give a policy to see only its calls, and who can approve them.
    """
    if id is not None and (approver, agent, after) != (None, None, None):
        raise UsageError("an ID cannot go with --for, --agent or --after")
    opened, gate = open_ledger(policy if approver is None else policy_sources(policy), ledger)
    if gate is not None and approver is not None and gate.authority.principal(approver) is None:
        hint = did_you_mean(approver, gate.authority.principal_names())
        raise UsageError(f"--for: nobody is named {quoted(approver)}{f' ({hint})' if hint else ''}")
    with opened:
        inbox = Inbox(gate.engine if gate else None, opened)
        if id is None:
            page = inbox.page(approver, agent, limit=limit, after=after)
            found, following = page["requests"], page["next"]
        else:
            found, following = [inbox.find(id)], None
    if wants_json(format):
        print_json(found if id is None else found[0])
    elif not found:
        say_none("No calls are waiting.", opened)
    else:
        for request in found:
            _show(request)
    if following is not None:
        sys.stderr.write(f"More calls are waiting. To see them, add --after {following}\n")


def _show(request: HeldRequest) -> None:
    say(f"{request['id']}  {request['status']}  {describe_call(request)}")
    call = json_text.loads(request["request_json"] or "{}")
    rows = [(key, _readable(call[key])) for key in ("args", "facts") if key in call]
    rows += [("why", finding["message"]) for finding in request["findings"]]
    if request["status"] == "held" and request["approvers"] is not None:
        names = ", ".join(human["name"] for human in request["approvers"])
        rows.append(("approvers", names or "nobody in this policy"))
    if request["masked"]:
        rows.append(("masked", "credentials are hidden here, and the call runs with them"))
    for lack in request["must_state"] if request["status"] == "held" else ():
        how = f" ({lack['counted_in']})" if lack["counted_in"] else ""
        rows.append(("to approve", f"give --{lack['name']}{how} for {', '.join(lack['budgets'])}"))
    stated = (("amount", request["stated_amount"]), ("per", request["stated_per"]))
    rows += [(f"stated {name}", value) for name, value in stated if value is not None]
    if request["approver"] is not None:
        said = ": ".join(filter(None, (request["approver"], request["reason"])))
        rows.append(("put to" if request["presumed"] else "answered by", said))
    if expires := to_the_second(request["expires_at"]):
        rows.append(("expires", expires))
    print_table(rows, indent=2)


def _readable(value: object) -> str:
    """Exact JSON with letters as themselves. Printing it escapes what cannot be seen."""
    escapes = r"\\\\|((?:\\u[0-9a-f]{4})+)"
    text = json_text.dumps(value)
    return re.sub(
        escapes, lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text
    )
