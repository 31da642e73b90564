"""JSON replies, and the status and code of each failure."""

import logging
from collections.abc import Mapping

from fastapi import Response

from capgate_kg.errors import (
    AlreadyEnded,
    LedgerError,
    NotAnApprover,
    QueryError,
    RemoteError,
    RequestError,
    UnknownId,
)
from capgate_kg.syntax import json_text

log = logging.getLogger("capgate_kg.service")

UNKNOWN_ID = "there is no call or held request with this id"

_PLAIN: tuple[tuple[type[Exception], int, str], ...] = (
    (RequestError, 400, "bad-request"),
    (QueryError, 400, "bad-query"),
    (NotAnApprover, 403, "not-an-approver"),
    (AlreadyEnded, 409, "already-ended"),
)


class Refusal(Exception):
    """A request that the service itself turns down."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def unauthenticated(message: str) -> Refusal:
    return Refusal(401, "unauthenticated", message)


def forbidden(message: str) -> Refusal:
    return Refusal(403, "forbidden", message)


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """With exact numbers, and in ASCII, which holds any text that a request can."""
    return Response(json_text.dumps(value), status, headers, "application/json")


def error_reply(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
    return reply({"error": message, "code": code}, status, headers or usual.get(status))


def reply_to(error: BaseException) -> Response:
    """Words that name the ledger's place, or that nobody vetted, go only to the log."""
    if isinstance(error, Refusal):
        return error_reply(error.status, error.code, str(error))
    if isinstance(error, UnknownId):
        return error_reply(404, "unknown-id", UNKNOWN_ID)
    if isinstance(error, LedgerError):
        log.error("%s", error)
        return error_reply(503, "ledger", "the service cannot use its ledger: see its log")
    if isinstance(error, RemoteError):
        log.error("%s", error)
        return error_reply(
            503, "remote", "a service that this one needs gave no answer: see its log"
        )
    for kind, status, code in _PLAIN:
        if isinstance(error, kind):
            return error_reply(status, code, str(error))
    log.error("a request failed", exc_info=error)
    return error_reply(500, "internal", "the service failed: see its log")
