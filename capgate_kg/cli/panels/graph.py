"""Commands that open the policy to SPARQL and to other stores."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from capgate_kg.cli import options
from capgate_kg.cli.exits import ERROR, UsageError
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json, warn
from capgate_kg.errors import QueryError
from capgate_kg.stores import export as exporting
from capgate_kg.stores.named import named_queries, named_query, summary
from capgate_kg.stores.results import QueryResult
from capgate_kg.stores.runner import DEFAULT_LIMITS, MAX_QUERY_BYTES
from capgate_kg.stores.spelling import unknown_terms

Format = Literal["text", "json", "xml", "csv", "tsv", "turtle", "ntriples", "rdfxml", "jsonld"]
_FOR_GRAPHS = {"json": "jsonld", "xml": "rdfxml"}


def query(
    sparql: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="A SELECT, ASK, CONSTRUCT or DESCRIBE.")
    ] = None,
    policy: options.Policy = None,
    data: options.Data = None,
    file: Annotated[
        str | None,
        typer.Option("--file", metavar="FILE", help="Read the query from a file, or - (stdin)."),
    ] = None,
    named: Annotated[
        str | None, typer.Option("--named", metavar="NAME", help="Run a review query.")
    ] = None,
    list_named: Annotated[bool, typer.Option("--list", help="List the review queries.")] = False,
    format: Annotated[
        Format | None,
        typer.Option(
            "--format", help="Default: text on a terminal, JSON otherwise, and Turtle for triples."
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop the query after this long.")
    ] = DEFAULT_LIMITS.seconds,
    max_rows: Annotated[
        int, typer.Option(metavar="N", min=1, help="Cut the result off after this many rows.")
    ] = DEFAULT_LIMITS.rows,
    max_memory: Annotated[
        int, typer.Option(metavar="MIB", min=1, help="Stop the query if it needs more.")
    ] = DEFAULT_LIMITS.memory_mib,
) -> None:
    """Run a SPARQL query over a policy, its data files and the ontology.

    The policy's prefixes are known.

    Exits 1 for an error, and for a cut-off result in CSV or TSV, which cannot mark one.
    """
    if sum(given is not None for given in (sparql, file, named)) + list_named != 1:
        raise UsageError("give one of a QUERY, --file FILE, --named NAME and --list")
    if list_named:
        _print_named(wants_json(format))
        return
    if file is not None:
        sparql = _read(file)
    elif named is not None:
        sparql = named_query(named)
    gate = load_gate(policy, data=data)
    result = gate.query(sparql, timeout=timeout, max_rows=max_rows, max_memory=max_memory)

    if gate.engine.asks_a_store:
        warn("warning: the data at an endpoint is left out: send the query there")
    for unknown in unknown_terms(sparql or ""):
        warn(f"warning: {unknown}")
    unmarked = False
    if format == "text" or (format is None and sys.stdout.isatty()):
        _print_text(result)
    else:
        wanted = _FOR_GRAPHS.get(format or "", format) if result.kind == "graph" else format
        written, _, unmarked = result.serialize(wanted)
        sys.stdout.buffer.write(written)
    if result.cut_off:
        sys.stdout.flush()
        warn(f"warning: the result is {result.cut_off}")
    raise typer.Exit(ERROR if unmarked else 0)


def _read(file: str) -> str:
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
        data = stream.read(MAX_QUERY_BYTES + 1)
    if len(data) > MAX_QUERY_BYTES:
        raise QueryError(f"{file}: a query may have at most {MAX_QUERY_BYTES >> 10} KiB")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise QueryError(f"{file}: not UTF-8 text (save it as UTF-8)") from None


def _print_named(as_json: bool) -> None:
    queries = named_queries().items()
    if as_json:
        print_json([{"name": n, "summary": summary(text), "query": text} for n, text in queries])
    else:
        print_table((name, summary(text)) for name, text in queries)


def _print_text(result: QueryResult) -> None:
    if result.kind == "ask":
        say("true" if result else "false")
    elif result.kind == "graph":
        for line in result.serialize("turtle").data.decode().split("\n")[:-1]:
            say(line)
    else:
        cells = result.cells()
        print_table(cells, result.columns)
        say(", ".join(filter(None, (counted(len(cells), "row"), result.cut_off))))


def export(
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    part: Annotated[
        list[str] | None,
        typer.Option(
            "--part",
            metavar="PART",
            help="policy (the default), data, ontology or shapes. Repeat it for several.",
        ),
    ] = None,
    format: Annotated[
        Literal["turtle", "ntriples", "jsonld", "rdfxml"], typer.Option("--format")
    ] = "turtle",
) -> None:
    """Write a policy, the ontology or the shapes to stdout, as one RDF document.

    A policy in any of the formats loads again with -p. A JSON spec becomes a policy.
    """
    parts = part or ["policy"]
    if not set(parts) <= set(exporting.PARTS):
        raise UsageError(f"--part is one of {', '.join(exporting.PARTS)}")
    loaded = (
        load_gate(policy, agent_path=agent_path, data=data).policy
        if {"policy", "data"} & set(parts)
        else None
    )
    text = exporting.export(loaded, format, parts)
    if sys.stdout.isatty():
        for line in text.expandtabs(4).split("\n")[:-1]:
            say(line)
    else:
        sys.stdout.buffer.write(text.encode())


def push(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL", help="The store's graph endpoint. End it in #NAME to name the policy."
        ),
    ],
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    format: options.Format = None,
) -> None:
    """Publish a policy to a triple store, from which gates load it with -p URL.

    Credentials are CAPGATE_STORE_USER and CAPGATE_STORE_PASSWORD, or CAPGATE_STORE_TOKEN.
    """
    published = load_gate(policy, agent_path=agent_path, data=data).push(url)
    if wants_json(format):
        print_json(published._asdict())
    else:
        size = counted(published.triples, "triple")
        if published.triples_read_back < published.triples:
            size += f", of which the store gave back {published.triples_read_back:,}"
        say(f"published to {published.url}")
        rows = [
            ("policy", published.policy),
            ("replaces", published.replaced or "nothing"),
            ("graph", f"{published.graph} ({size})"),
        ]
        print_table(rows, indent=2)
    if not published.tidy:
        warn("warning: the old version's graphs could not be removed; a later push will try again")
