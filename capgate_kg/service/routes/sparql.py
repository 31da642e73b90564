"""The query operation of the SPARQL 1.1 Protocol."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs

from fastapi import Response

from capgate_kg.errors import QueryError
from capgate_kg.service.replies import Refusal
from capgate_kg.service.routing import OVERSEERS, Visit, new_router, open_to
from capgate_kg.stores.formats import RDF_FORMATS, RESULT_FORMATS

router = new_router("SPARQL")

_FORM = "application/x-www-form-urlencoded"
_DIRECT = "application/sparql-query"
_MAX_FIELDS = 100
_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]{0,3})?)")
_ALSO_CALLED = {
    "json": "application/json",
    "jsonld": "application/json",
    "xml": "application/xml",
    "rdfxml": "application/xml",
}

_TEXT = {"type": "string", "examples": ["SELECT ?agent WHERE { ?agent a cg:Agent }"]}
_RESULTS: dict[int | str, dict[str, Any]] = {
    200: {"content": {media: {} for media in (*RESULT_FORMATS.values(), *RDF_FORMATS.values())}}
}
_IN_URL = {"parameters": [{"name": "query", "in": "query", "required": True, "schema": _TEXT}]}
_FIELDS = {"type": "object", "properties": {"query": _TEXT}, "required": ["query"]}
_IN_BODY = {
    "requestBody": {
        "required": True,
        "content": {_FORM: {"schema": _FIELDS}, _DIRECT: {"schema": _TEXT}},
    }
}
_BOTH: dict[str, Any] = {"response_class": Response, "responses": _RESULTS}


@router.get("/sparql", name="sparql_get", openapi_extra=_IN_URL, **_BOTH)
@router.post("/sparql", name="sparql_post", openapi_extra=_IN_BODY, **_BOTH)
@open_to(OVERSEERS)
async def sparql(visit: Visit) -> Response:
    """Query the policy and the ontology. Updates, SERVICE and FROM are refused."""

    def work() -> Response:
        result = visit.gate.query(_query_of(visit))
        if result.cut_off:  # A SPARQL client would take a part for the whole.
            raise QueryError(f"the result would be {result.cut_off}: use LIMIT and OFFSET")
        accept = ",".join(visit.headers.getlist("accept"))
        written = result.serialize(_negotiate(accept, result.formats))
        return Response(written.data, media_type=written.media_type, headers={"Vary": "Accept"})

    return await visit.service.queries.run(work)


def _query_of(visit: Visit) -> str:
    media_type = visit.media_type if visit.method == "POST" else None
    if media_type not in (None, _FORM, _DIRECT, "application/sparql-update"):
        raise Refusal(415, "media-type", f"the Content-Type must be {_FORM} or {_DIRECT}")
    form = visit.scope["query_string"] + (b"&" + visit.content if media_type == _FORM else b"")
    try:
        fields = parse_qs(form.decode(), errors="strict", max_num_fields=_MAX_FIELDS)
        queries = fields.get("query", []) + [visit.content.decode()] * (media_type == _DIRECT)
    except ValueError:
        raise QueryError(f"send UTF-8 text, in at most {_MAX_FIELDS} parameters") from None
    if "update" in fields or media_type == "application/sparql-update":
        raise QueryError("updates are refused: this endpoint only reads")
    if "default-graph-uri" in fields or "named-graph-uri" in fields:
        raise QueryError("there is one graph: leave out default-graph-uri and named-graph-uri")
    if len(queries) != 1:
        raise QueryError(f"send exactly one query, not {len(queries)}")
    return str(queries[0])


def _negotiate(accept: str, formats: Mapping[str, str]) -> str:
    qualities = {}
    for item in (accept.strip() or "*/*").lower().split(","):
        weight = _QUALITY.search(item)
        qualities[item.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0

    def merit(format: str) -> tuple[float, int]:
        media = formats[format]
        ranges = (media, _ALSO_CALLED.get(format, media), f"{media.partition('/')[0]}/*", "*/*")
        named = ((qualities[r], -at) for at, r in enumerate(ranges) if r in qualities)
        return next(named, (0, 0))

    best = max(formats, key=merit)
    if not merit(best)[0]:
        raise Refusal(406, "media-type", f"this result comes as {', '.join(formats.values())}")
    return best
