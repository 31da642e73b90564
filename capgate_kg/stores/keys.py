"""Finding a key at an endpoint. A store indexes whole literals, and a key has many spellings."""

import re
from typing import Any

import pyoxigraph as ox

from capgate_kg.policy.vocabulary import XSD
from capgate_kg.syntax.numbers import as_number, spell

FEW_KEYS = 1000
"""Up to this many, reading them all costs about as much as one more request."""

_MOST_FORMS = 50
# Some stores decode \u before they parse, so text with a backslash is never sent.
_NOT_SENT = re.compile(r'[\\"\x00-\x1f\x7f\ud800-\udfff]')
# Text that reads as a number, but is not that number's one plain spelling.
_ODD_NUMBER = "^([+][0-9.]+|-?0[0-9][0-9.]*|-?[.][0-9]+|-?[0-9]+[.]([0-9]*0)?|-0)$"
_USUAL = ("string", "integer", "int", "long", "decimal")
_WHOLE = re.compile(f"{XSD}(.*[iI]nteger|(unsigned)?(int|long|short|byte))", re.IGNORECASE)
_ROUNDED = {XSD + "double", XSD + "float"}
_TEXTS = {XSD + name for name in ("token", "normalizedString", "anyURI")}


class Survey:
    """How the values of a key property are spelt in a store. Taking it reads them all."""

    def __init__(self) -> None:
        self._count, self._has_odd_numbers = 0, False
        self._types, self._languages = {XSD + name for name in _USUAL}, {"en"}

    @staticmethod
    def query(table: str) -> str:
        return (
            f"SELECT ?type ?language ?odd (COUNT(*) AS ?n) {{ {table}?s ?p ?o FILTER(isLiteral(?o))"
            ' BIND(IF(LANG(?o) = "", STR(DATATYPE(?o)), "") AS ?type) BIND(LANG(?o) AS ?language)'
            f' BIND(IF(REGEX(STR(?o), "{_ODD_NUMBER}"), "yes", "no") AS ?odd) }}'
            " GROUP BY ?type ?language ?odd"
        )

    def add(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            kind, language = (row.get(name, {}).get("value") for name in ("type", "language"))
            self._count += int(row["n"]["value"])
            self._has_odd_numbers |= kind in _ROUNDED or row["odd"]["value"] == "yes"
            if language:  # Made into terms, so that only valid ones enter a query.
                self._languages.add(str(ox.Literal("", language=language).language))
            elif kind:
                self._types.add(ox.NamedNode(kind).value)

    def spellings(self, value: object) -> set[str] | None:
        """The literals that may equal a value, in SPARQL. None if all the keys must be read."""
        number = as_number(value)
        text = value if type(value) is str else None if number is None else spell(number)
        if (
            self._count <= FEW_KEYS
            or len(self._types) + len(self._languages) > _MOST_FORMS
            or (number is not None and (self._has_odd_numbers or len(spell(number)) > 15))
            or text is None
            or _NOT_SENT.search(text)
        ):
            return None
        text = str(ox.Literal(text))
        found = {text, *(f"{text}@{language}" for language in self._languages)}
        for kind in self._types:
            if (
                kind == XSD + "string"
                or not kind.startswith(XSD)
                or (kind in _TEXTS and text.isascii())
            ):
                found.add(f"{text}^^<{kind}>")
            elif not (_WHOLE.fullmatch(kind) or kind in (*_ROUNDED, XSD + "decimal")):
                return None  # A date or the like. Virtuoso fails on a literal that it cannot make.
            elif number is not None and (number == int(number) or not _WHOLE.fullmatch(kind)):
                found.add(f'"{spell(number)}"^^<{kind}>')
        return found


def scan_filter(value: object) -> str:
    """A test that ?o passes if it may equal the value, however it is spelt. Empty if none can."""
    tests = []
    if type(value) is bool:
        tests.append(f"DATATYPE(?o) = <{XSD}boolean>")
    if type(value) is str:
        part = max(_NOT_SENT.split(value), key=len)
        test = "STR(?o) = {}" if part == value else "CONTAINS(STR(?o), {})" if part else "true"
        tests.append(test.format(ox.Literal(part)))
    if (number := as_number(value)) is not None:
        # Stores round, so the margin is wide. The caller compares exactly.
        margin = abs(float(number)) * 1e-6 if number != int(number) else 0
        low, high = (f"{float(number) + side * margin:.16e}" for side in (-1, 1))
        whole, _, fraction = spell(number).lstrip("-").partition(".")
        digits = f"^[+-]?0*{whole.lstrip('0')}[.]?{fraction}0*$"
        tests.append(f"(isNumeric(?o) && ?o >= {low} && ?o <= {high})")
        tests.append(f'REGEX(STR(?o), "{digits}")')
    return " || ".join(tests)
