"""Presses of Approve and Reject in Slack."""

import hmac
import json
import re
from time import time
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from fastapi import Response
from starlette.background import BackgroundTask

from capgate_kg.errors import AlreadyEnded, NotAnApprover, RequestError, UnknownId
from capgate_kg.gate import Gate
from capgate_kg.graph.accounts import with_slack_user
from capgate_kg.ledger import messages, notices, webhooks
from capgate_kg.service.replies import UNKNOWN_ID, Refusal, log, unauthenticated
from capgate_kg.service.routing import ANYONE, Visit, new_router, open_to
from capgate_kg.text import printable, shorten

WINDOW_SECONDS = 300
_TIMEOUT = 10

router = new_router("Slack")


class _Press(NamedTuple):
    user: str
    verb: str
    value: str
    response_url: str


@router.post("/slack/actions", response_class=Response)
@open_to(ANYONE)
async def actions(visit: Visit) -> Response:
    """Slack's signature stands in for a token. The person hears back through `response_url`."""
    if not messages.slack_secret():
        raise Refusal(404, "no-route", "this service has no CAPGATE_SLACK_SIGNING_SECRET")
    await visit.read()
    signature, gate = _checked_signature(visit), visit.service.live.current
    if (press := _press_in(visit.content)) is None:
        return Response()
    message = await visit.service.writes.run(_answer, gate, press, signature)
    if message is None:
        return Response()
    return Response(background=BackgroundTask(_tell, press.response_url, message, gate))


def _checked_signature(visit: Visit) -> str:
    sent_at = visit.headers.get("x-slack-request-timestamp", "")
    if not re.fullmatch("[0-9]{1,12}", sent_at) or abs(time() - int(sent_at)) > WINDOW_SECONDS:
        raise unauthenticated("X-Slack-Request-Timestamp is not within five minutes of now")
    content = f"v0:{sent_at}:".encode() + visit.content
    signature = f"v0={hmac.digest(messages.slack_secret(), content, 'sha256').hex()}"
    given = visit.headers.get("x-slack-signature", "")
    if not hmac.compare_digest(given.encode(), signature.encode()):
        raise unauthenticated("X-Slack-Signature is not this request's")
    return signature


def _press_in(content: bytes) -> _Press | None:
    """None for whatever else a Slack app is sent, which only wants a 200."""
    try:
        payload = json.loads(parse_qs(content.decode()).get("payload", ["{}"])[0])
        if payload.get("type") != "block_actions":
            return None
        action = payload["actions"][0]
        if action["action_id"] not in ("approve", "reject"):
            return None
        fields = payload["user"]["id"], action["action_id"], action["value"]
        return _Press(*(printable(each) for each in (*fields, payload["response_url"])))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RequestError("this is not a block_actions payload") from None


def _answer(gate: Gate, press: _Press, signature: str) -> dict[str, object] | None:
    with gate.ledger.writing() as transaction:
        # A yes that was taken back must not return with a copy of its request.
        if not notices.is_first_click(transaction, signature, 2 * WINDOW_SECONDS):
            return None
    try:
        text, is_settled = _vote(gate, press)
    except (NotAnApprover, AlreadyEnded, RequestError, UnknownId) as error:
        why = UNKNOWN_ID if isinstance(error, UnknownId) else str(error)
        private = {"response_type": "ephemeral", "replace_original": False}
        return messages.plain(f"Nothing was done: {why}.") | private
    return messages.plain(text) | {"response_type": "in_channel", "replace_original": is_settled}


def _vote(gate: Gate, press: _Press) -> tuple[str, bool]:
    words = press.value.rpartition(" ")[0]
    if not hmac.compare_digest(press.value.encode(), messages.sealed(words).encode()):
        raise RequestError("this button was not made by the gate")
    if (human := with_slack_user(gate.authority, press.user)) is None:
        raise NotAnApprover(f'the policy has no human with cg:slackUser "{shorten(press.user)}"')
    id, *told = words.split()
    if press.verb == "reject":
        call = gate.reject(id, human.name, "in Slack")
    else:
        call = gate.request(id, human.name)
        news = {finding["code"] for finding in call["findings"]}
        news |= {"over-budget" for cost in call["costs"] if cost["over"]}
        if call["can_approve"] and (news := news.difference(told)):
            raise RequestError(
                f"the notice did not tell you of {', '.join(sorted(news))}: answer in the console"
            )
        call = gate.approve(id, human.name, "in Slack")
    what = f"{shorten(call['capability'])} by {shorten(call['agent'])} ({id})"
    if call["status"] == "rejected":
        return f"{shorten(human.name)} rejected {what}.", True
    names = printable(", ".join(vote["approver"] for vote in call["votes"] if vote["counts"]))
    if call["status"] == "held":
        return f"{names} said yes to {what}: {call['yeses']} of {call['needed']}.", False
    return f"{names} approved {what}. It can run once.", True


def _tell(url: str, message: object, gate: Gate) -> None:
    places = ("https://hooks.slack.com", (gate.ledger.webhook or "").strip())
    if urlsplit(url)[:2] not in (urlsplit(place)[:2] for place in places):
        log.warning("Slack was not answered: its response_url is not at the webhook's host")
    elif failure := webhooks.post(url, message, _TIMEOUT):
        log.warning("Slack was not answered: %s", failure.cause)
