"""Commands for held calls and budgets."""

import json
import re
import sys
from typing import Annotated

import typer

from capgate_kg.admission.budgets import release as give_back
from capgate_kg.admission.inbox import Inbox
from capgate_kg.admission.records import MAX_PAGE, PAGE, Cost, HeldRequest, Meter
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.ledger_options import (
    As,
    Id,
    Reason,
    describe_call,
    open_ledger,
    say_none,
    seconds_of,
    to_the_second,
)
from capgate_kg.cli.loading import ledger_location, load_gate, policy_sources
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json
from capgate_kg.enforce.outcome import session_rows
from capgate_kg.ledger import Ledger
from capgate_kg.syntax import json_text
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import did_you_mean, quoted


def requests(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Show this one, even if it has ended.")
    ] = None,
    policy: options.Policy = None,
    data: options.Data = None,
    approver: Annotated[
        str | None,
        typer.Option("--for", metavar="NAME", help="Only those that this human can approve."),
    ] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="NAME", help="Only this agent's.")
    ] = None,
    approved: Annotated[
        bool, typer.Option("--approved", help="Those that are approved and have not run.")
    ] = False,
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
    opened, gate = open_ledger(policy if approver is None else policy_sources(policy), ledger, data)
    if gate is not None and approver is not None and gate.authority.principal(approver) is None:
        hint = did_you_mean(approver, gate.authority.principal_names())
        raise UsageError(f"--for: nobody is named {quoted(approver)}{f' ({hint})' if hint else ''}")
    with opened:
        inbox = Inbox(gate.engine if gate else None, opened, approver)
        if id is None:
            page = inbox.page(
                approver, agent, None, limit, after, "approved" if approved else "held"
            )
            found, following = page["requests"], page["next"]
        else:
            found, following = [inbox.find(id)], None
    if wants_json(format):
        print_json(found if id is None else found[0])
    elif not found:
        say_none("No approval is unused." if approved else "No calls are waiting.", opened)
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
    if request["session"] is not None:
        rows += [("session", request["session"]), *session_rows(request["before"])]
    if request["status"] == "held" and request["approvers"] is not None:
        names = ", ".join(human["name"] for human in request["approvers"])
        rows.append(("approvers", names or "nobody in this policy"))
    if request["needed"] > 1:
        rows.append(("approvals", _progress(request)))
        for yes in request["votes"]:
            said = ": ".join(filter(None, (yes["approver"], yes["reason"])))
            rows.append(("yes" if yes["counts"] else "void yes", said))
    rows += [("costs", _cost(each)) for each in request["costs"]]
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


def _progress(request: HeldRequest) -> str:
    return f"{request['yeses']} of the {request['needed']} yeses that it needs"


def _cost(cost: Cost) -> str:
    unit, pot = f" {cost['unit']}" if cost["unit"] else "", cost["holder"] or "shared"
    what = "1 call" if cost["amount"] == "0" else f"{cost['amount'] or 'the amount'}{unit}"
    left = f", leaving {cost['left_after']}{unit}" if cost["amount"] and cost["left_after"] else ""
    return f"{what} from {cost['name']} ({pot}){left}{': OVER BUDGET' * cost['over']}"


def _readable(value: object) -> str:
    """Exact JSON with letters as themselves. Printing it escapes what cannot be seen."""
    escapes = r"\\\\|((?:\\u[0-9a-f]{4})+)"
    text = json_text.dumps(value)
    return re.sub(
        escapes, lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text
    )


def approve(
    id: Id,
    approver: As,
    reason: Reason = None,
    valid_for: Annotated[
        str | None,
        typer.Option("--valid-for", metavar="DURATION", help="Such as 10m. Default: 1h."),
    ] = None,
    amount: Annotated[
        str | None,
        typer.Option("--amount", metavar="NUMBER", help="What to charge, if no rule can read it."),
    ] = None,
    per: Annotated[
        str | None,
        typer.Option("--per", metavar="VALUE", help="Whose pot to charge, if the call names none."),
    ] = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Say yes to a held call, as a human who could make it. With enough yeses, it can run once."""
    seconds = None if valid_for is None else seconds_of("--valid-for", valid_for)
    with load_gate(policy, ledger, data=data) as gate:
        request = gate.approve(id, approver, reason, valid_for=seconds, amount=amount, per=per)
    if wants_json(format):
        print_json(request)
    elif request["status"] == "held":
        say(f"Your yes to {id} is counted: {describe_call(request)}.")
        say(f"It has {_progress(request)}, and still waits.")
    else:
        say(f"Approved {id}: {describe_call(request)}.")
        say(f"It can run once, until {to_the_second(request['expires_at'])}.")


def reject(
    id: Id,
    approver: As,
    reason: Reason = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Refuse a call that is held, or approved and unused. It is then denied for a day."""
    with load_gate(policy, ledger, data=data) as gate:
        request = gate.reject(id, approver, reason)
    if wants_json(format):
        print_json(request)
    else:
        say(f"Rejected {id}: {describe_call(request)}.")
        say(f"It is denied until {to_the_second(request['expires_at'])}.")


def withdraw(
    id: Id,
    approver: As,
    reason: Reason = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Take back your yes to a call that has not run. It waits again, and is not rejected."""
    with load_gate(policy, ledger, data=data) as gate:
        request = gate.withdraw(id, approver, reason)
    if wants_json(format):
        print_json(request)
    else:
        say(f"Your yes to {id} is withdrawn: {describe_call(request)}. It is {request['status']}.")


def release(
    id: Id,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Give back the charges of a call that was allowed but never ran.

    It works once for each call, and restores no approval. With -p, it keeps to that policy's calls.
    """
    gate = load_gate(policy, ledger, data=data) if policy else None
    with gate.ledger if gate else Ledger(ledger_location(ledger)) as opened:
        released = give_back(opened, id, gate.engine if gate else None)
    if wants_json(format):
        print_json(released)
        return
    given = [
        f"{'1 call' if each['amount'] == '0' else each['amount']} to {local_name(each['budget'])}"
        for each in released["charges"]
    ]
    say(f"Released {id}: {', '.join(given) or 'it drew on no budget'}.")


def budgets(
    policy: options.Policy = None,
    data: options.Data = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="NAME", help="Only the pots that this principal draws on."),
    ] = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Show what each budget has spent and has left, and when room next returns."""
    with load_gate(policy, ledger, data=data) as gate:
        meters = gate.budgets(agent)
    if wants_json(format):
        print_json(meters)
    elif meters:
        print_table(map(_row, meters), ("Budget", "Pot", "Spent", "Left", "Room returns"))
    else:
        say(f"{agent or 'This policy'} has no budgets.")


def _row(meter: Meter) -> tuple[str | None, ...]:
    spent, left = [counted(meter["calls"], "call")], []
    if meter["limit"] or meter["limit_from"]:
        spent.insert(0, f"{meter['spent']} {meter['unit'] or ''}".rstrip())
    if meter["limit_from"] is not None:
        left.append(f"depends on {meter['limit_from']}")
    if meter["limit"] is not None:
        left.append(f"{meter['left']} {meter['unit'] or ''}".rstrip())
    if meter["calls_left"] is not None:
        left.append(counted(meter["calls_left"], "call"))
    holder = "shared" if meter["shared"] else meter["holder"] or "each holder"
    key = meter["per"] and (f"each {meter['per']}" if meter["key"] is None else meter["key"])
    pot = f"{holder}, {key}" if key else holder
    return meter["name"], pot, " in ".join(spent), ", ".join(left), to_the_second(meter["room_at"])
