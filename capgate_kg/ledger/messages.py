"""Notices in Slack's form. Whatever an agent wrote goes in as plain text."""

import hmac
import os
from html import escape
from typing import Any

from capgate_kg.decision.request import Request
from capgate_kg.syntax import json_text
from capgate_kg.text import printable

_SECTION_LENGTH = 3000  # Slack refuses a message with a longer one.


def slack_secret() -> bytes:
    """With one, notices have buttons, and the service takes their presses."""
    return os.fsencode(os.environ.get("CAPGATE_SLACK_SIGNING_SECRET", "").strip())


def goes_to_slack(webhook: str) -> bool:
    return bool(slack_secret()) or webhook.strip().lower().startswith("https://hooks.slack.com/")


def plain(text: str) -> dict[str, Any]:
    """A message with no mention, link or markup."""
    unlinked = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
    return {"text": escape(text, quote=False), "mrkdwn": False, **unlinked}


def held(notice: dict[str, Any], request: Request | None) -> dict[str, Any]:
    """`request` is the call with its credentials masked, if it still waits."""
    text, url, approvers = notice["text"], notice["url"], notice.get("approvers")
    message = plain(text if url is None else f"{text} Answer at {url}")
    message["capgate"] = {"id": notice["id"], "url": url, "approvers": approvers}
    blocks = [_section(escape(text, quote=False)[:_SECTION_LENGTH])]
    if request is not None and slack_secret():
        blocks += _for_answering(notice, request)
    if url is not None:
        link = f"<{escape(url, quote=False)}|Open in the console>"
        blocks.append(
            {"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}}
        )
    return {**message, "blocks": blocks} if blocks[1:] else message


def sealed(words: str) -> str:
    """A button's value. Whoever has the webhook's URL can post, but cannot make one of these."""
    seal = hmac.digest(slack_secret(), f"button {words}".encode(), "sha256")
    return f"{words} {seal.hex()}"


def _for_answering(notice: dict[str, Any], request: Request) -> list[dict[str, Any]]:
    call = {"capability": request.capability, "for": request.acting_for, "args": request.args}
    shown = json_text.dumps({key: value for key, value in call.items() if value is not None})
    shown = escape(printable(shown), quote=False)
    buttons = [("approve", "primary"), ("reject", "danger")]
    if len(shown) > _SECTION_LENGTH:  # Nobody approves what they were not shown.
        shown, buttons = (
            "The arguments are too long for Slack: approve in the console.",
            buttons[1:],
        )
    value = sealed(" ".join((notice["id"], *notice["codes"])))
    elements = [
        {"type": "button", "action_id": verb, "text": _text(verb.title()), "style": style}
        | {"value": value}
        for verb, style in buttons
    ]
    return [_section(shown), {"type": "actions", "elements": elements}]


def _section(escaped: str) -> dict[str, Any]:
    return {"type": "section", "text": _text(escaped)}


def _text(escaped: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": escaped, "emoji": False}
