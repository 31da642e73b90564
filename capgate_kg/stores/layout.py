"""How a policy lies in a triple store.

Stores rewrite numbers and cut long answers short, so a gate never builds its policy from a
store's triples. It reads the source files themselves, packed into ASCII literals, and checks them
against the hash in the manifest. The manifest is one literal: it is there whole, or not at all.
"""

import json
import re
import secrets
import time
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

import pyoxigraph as ox

from capgate_kg.policy import Document
from capgate_kg.policy.documents import RELATIVE_ROOT
from capgate_kg.policy.sources import MAX_BYTES

STORE = "https://w3id.org/capgate/store#"
FORMAT = 1
PART_LENGTH = 2**20

_VERSION = re.compile(r"([0-9]{1,12})-[0-9a-f]{12}-([1-9][0-9]{0,2})")


class Version(NamedTuple):
    """One push. Its name holds when it began and how many parts it has, so it can be removed."""

    name: str
    started: int
    parts: int

    @classmethod
    def new(cls, parts: int) -> "Version":
        return cls.parse(f"{int(time.time())}-{secrets.token_hex(6)}-{parts}")

    @classmethod
    def parse(cls, name: str) -> "Version":
        if not (match := _VERSION.fullmatch(name)):
            raise ValueError("not the name of a version")
        return cls(name, int(match[1]), int(match[2]))


class Manifest(NamedTuple):
    """`sha256` is the hash of the parts, joined. `digest` is the policy's, for people.

    `mapped` says that the triples include what the policy's mappings give. Early pushes lack it.
    """

    version: Version
    sha256: str
    digest: str
    mapped: bool


class Layout:
    """The graphs of one named policy."""

    def __init__(self, name: str) -> None:
        self.pointer = f"urn:capgate:{name}"
        self.standby = f"{self.pointer}:standby"
        self.journal = f"{self.pointer}:journal"

    def triples(self, version: Version) -> str:
        return f"{self.pointer}:{version.name}"

    def parts(self, version: Version) -> list[str]:
        return [f"{self.triples(version)}:source:{n}" for n in range(1, version.parts + 1)]

    def pointing_at(self, manifest: Manifest) -> bytes:
        fields = {"format": FORMAT, **manifest._asdict(), "version": manifest.version.name}
        return (
            self.stating("manifest", json.dumps(fields))
            + self.stating("digest", manifest.digest)
            + f"<{self.pointer}> <{STORE}graph> <{self.triples(manifest.version)}> .\n".encode()
        )

    def stating(self, term: str, text: str) -> bytes:
        return f"<{self.pointer}> <{STORE}{term}> {ox.Literal(text)} .\n".encode()


def stated(triples: Iterable[ox.Triple], term: str) -> list[str]:
    """The texts that `Layout.stating` wrote."""
    values = (triple.object for triple in triples if triple.predicate.value == STORE + term)
    return [value.value for value in values if isinstance(value, ox.Literal)]


def read_manifest(text: str) -> Manifest:
    """Raises ValueError, with the cause."""
    try:
        fields = json.loads(text)
        if fields["format"] == FORMAT:
            version = Version.parse(fields["version"])
            mapped = bool(fields.get("mapped"))
            return Manifest(version, str(fields["sha256"]), str(fields["digest"]), mapped)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("its manifest is damaged") from None
    raise ValueError("a later version of capgate-kg published it")


def pack(documents: Iterable[Document]) -> list[str]:
    """The files as parts. Their paths on this machine are left out."""
    documents = sorted(documents)
    index = [{"base": document.base, "bytes": len(document.data)} for document in documents]
    data = b"".join([json.dumps(index).encode(), b"\n", *(each.data for each in documents)])
    text = b64encode(zlib.compress(data)).decode()
    return [text[start : start + PART_LENGTH] for start in range(0, len(text), PART_LENGTH)]


def unpack(parts: list[str], origin: str) -> list[Document]:
    """The reverse of `pack`. Raises ValueError, with the cause."""
    try:
        inflater = zlib.decompressobj()
        data = inflater.decompress(b64decode("".join(parts)), MAX_BYTES + 2**24)
        start = data.index(b"\n") + 1
        documents = []
        for entry in json.loads(data[:start]):
            base, end = ox.NamedNode(entry["base"]).value, start + entry["bytes"]
            name = base.removeprefix(RELATIVE_ROOT)
            documents.append(Document(f"{origin} {name}".strip(), data[start:end], base))
            start = end
        if inflater.eof and documents and start == len(data):
            return documents
    except (ValueError, LookupError, TypeError, RecursionError, zlib.error):
        pass
    raise ValueError("its source files are damaged or too large")


def hash_of(parts: list[str]) -> str:
    return sha256("".join(parts).encode()).hexdigest()
