"""The audit log, by the page or as a file."""

from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from capgate_kg.decision.fold import Verdict
from capgate_kg.ledger.audit import count
from capgate_kg.ledger.entries import FILTERS
from capgate_kg.service import bodies, records
from capgate_kg.service.routing import OVERSEERS, Visit, new_router, open_to

router = new_router("Reviewing")

Seq = Annotated[int | None, Query(ge=0, le=10**15)]

_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv", "turtle": "text/turtle"}
_ENTRIES_AT_ONCE = 500


@router.get("/v1/audit", response_model=records.Audit)
@open_to(OVERSEERS)
async def audit(
    visit: Visit,
    id: str | None = None,
    event: str | None = None,
    agent: str | None = None,
    capability: str | None = None,
    decision: Verdict | None = None,
    approver: str | None = None,
    since: str | None = None,
    until: str | None = None,
    before: Seq = None,
    after: Seq = None,
    order: Literal["newest", "oldest"] = "newest",
    limit: Annotated[int, Query(ge=1, le=bodies.MAX_PAGE)] = 100,
    total: bool = False,
) -> Response:
    """A page of the log. Pass `next` as `before` for more, or as `after` if the order is oldest.

    With `total`, it also counts the entries that pass the filters, on all pages.
    """

    def work() -> records.Audit:
        gate, filters = visit.lister, _filters(visit)
        entries = gate.audit(
            limit=limit + 1, newest_first=order == "newest", before=before, after=after, **filters
        )
        following = entries[limit - 1]["seq"] if len(entries) > limit else None
        page: records.Audit = {"entries": entries[:limit], "next": following}
        if total:
            page["total"] = count(gate.ledger, **filters)
        return page

    return await visit.answer(visit.service.reviews, work)


@router.get("/v1/audit/export", response_class=StreamingResponse)
@open_to(OVERSEERS)
async def export(
    visit: Visit,
    format: Literal["jsonl", "csv", "turtle"] = "jsonl",
    details: bool = False,
    id: str | None = None,
    event: str | None = None,
    agent: str | None = None,
    capability: str | None = None,
    decision: Verdict | None = None,
    approver: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Response:
    """Every entry that passes the filters, oldest first, as `audit export` writes them."""
    lane = visit.service.reviews
    pieces = await lane.run(
        lambda: visit.lister.audit_export(format, details=details, **_filters(visit))
    )

    async def chunks() -> AsyncIterator[str]:
        while chunk := await lane.run(_next_chunk, pieces):
            yield chunk

    name = f"audit.{'ttl' if format == 'turtle' else format}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks(), headers=headers, media_type=_MEDIA_TYPES[format])


def _filters(visit: Visit) -> dict[str, str | None]:
    return {key: visit.query_params.get(key) for key in (*FILTERS, "since", "until")}


def _next_chunk(pieces: Iterator[str]) -> str:
    return "".join(islice(pieces, _ENTRIES_AT_ONCE))
