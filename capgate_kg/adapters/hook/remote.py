"""The way to a service's desk."""

import os
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, cast

from capgate_kg.adapters.hook.notices import Notice, Reply, Reporter
from capgate_kg.errors import GateError, RequestError
from capgate_kg.gate.own_files import OwnFiles, own_files
from capgate_kg.gate.remote.link import Link
from capgate_kg.syntax import json_text

_MAX_CONTENT_BYTES = 2**20  # More than a session keeps.
_TIMEOUT = 3600  # The hook has a deadline of its own.


def link_to(server: str, token: str | None) -> Link:
    if not (token := token or os.environ.get("CAPGATE_TOKEN")):
        raise RequestError("--server needs a token in CAPGATE_TOKEN")
    return Link(server, token, _TIMEOUT, os.environ.get("CAPGATE_ALLOW_HTTP") == "1")


def reporter(
    link: Link,
    who: Mapping[str, str | None],
    facts: Mapping[str, Any],
    ask_in: Collection[str],
    kept: Collection[str],
) -> Reporter:
    """`who` has the agent, its user and the approver. `kept` are this machine's own files."""
    me = link.get("/v1/me")
    takes_facts = me.get("kind") == "host" or bool(me.get("machine"))
    if facts and me.get("kind") != "host":
        raise RequestError("--facts needs a host's token")

    def ask(notice: Notice) -> Reply:
        is_unread = notice["moment"] == "said" and not me.get("hears")
        if is_unread or len(json_text.dumps(notice.get("content"))) > _MAX_CONTENT_BYTES:
            del notice["content"]
        reply = link.post("/v1/hook", {**notice, **who})
        decision, reason = reply.get("decision"), reply.get("reason")
        if decision not in ("pass", "ask", "deny") or not isinstance(reason, str):
            raise link.failure("gave no decision on this call")
        return Reply(decision, reason)

    @cache
    def files() -> OwnFiles:
        own, here = cast(OwnFiles, me["own_files"]), own_files((), None, kept)
        return {**own, "code": own["code"] + here["code"], "files": own["files"] + here["files"]}

    if "machine" not in me:
        raise GateError("the service is too old for this hook: upgrade it")
    return Reporter(ask, files, facts if takes_facts else None, ask_in, guards_service=True)
