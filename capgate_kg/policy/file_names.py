"""What a file's name says: whether it is read, in which syntax, or is a stale copy."""

import re
from pathlib import Path

from capgate_kg.policy.documents import Document
from capgate_kg.policy.vocabulary import CG, RDF

_TURTLE = (".ttl", ".nt")
_READ = (
    *_TURTLE,
    ".trig",
    ".nq",
    ".nquads",
    ".jsonld",
    ".json-ld",
    ".rdf",
    ".rdfs",
    ".rdfxml",
    ".owl",
)
OTHER_SYNTAX = (
    *(".owx", ".yamlld", ".rj", ".n3", ".trix", ".hdt", ".hext", ".jelly", ".ttls"),
    *(each + packed for each in _READ for packed in (".gz", ".bz2", ".xz", ".zst", ".zip")),
)
MISNAMED = (".turtle", ".ntriples", *(each + ".txt" for each in _READ))
ANY_RDF = _READ + OTHER_SYNTAX + MISNAMED
_ANY_READ = "|".join(map(re.escape, _READ))
SUFFIXES = ".ttl, .nt, .trig, .nq, .jsonld or .rdf"
_JSON_LD_KEY = rb'"@(?:context|graph|id|type)"\s*:'
HISTORIES = (".git", ".hg", ".svn", ".jj")
# What editors, file managers, browsers, git mergetool and syncing programs call their copies.
_COPY = (
    r"(?i)^~|(?:~|\.(?:bak|backup|old|orig)|(?: -)? copy(?: \(?\d+\)?)?| \(copy(?: \d+)?\)"
    r"|_(?:backup|base|local|remote)_\d+|\.sync-conflict-[\w-]+|conflicted copy[^)]*\))"
    rf"(?:{_ANY_READ})?$|\(\d\d?\)(?:{_ANY_READ})$"
)


def policy_document(document: Document) -> Document:
    name = document.name.lower()
    if name.endswith(_TURTLE):
        return document
    if name.endswith(".json") and not re.search(_JSON_LD_KEY, document.data):
        from capgate_kg.policy.spec import spec_file_document

        return spec_file_document(document.name, document.data)
    from capgate_kg.policy.syntaxes import as_turtle

    return as_turtle(document)


def is_set_aside(name: str) -> bool:
    """Whether a name in a folder is that of something hidden, or of a stale copy."""
    stem, _, suffix = name.partition(".")
    if stem.replace("-", "").isalnum() and suffix in ("ttl", "jsonl"):
        return False  # Compiling the pattern would add to every start.
    return name.startswith(".") or re.search(_COPY, name) is not None


def is_rdf_in_disguise(path: Path, as_data: bool = False) -> bool:
    """RDF/XML and JSON-LD are often saved under names that other files share."""
    if path.suffix.lower() not in (".xml", ".json"):
        return False
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if as_data:
        return RDF.encode() in start or re.search(_JSON_LD_KEY, start) is not None
    return CG.encode() in start and (b"xmlns" in start or b'"@' in start)
