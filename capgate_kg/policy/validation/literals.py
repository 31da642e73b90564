"""Judging a literal by its spelling, before rdflib or the store can rewrite it.

Both are lax: one reads "1_0" as 10 and "yes" as false, the other takes "-5" as a non-negative
integer.
"""

import re
from decimal import Decimal

import pyoxigraph as ox
from rdflib import Literal, URIRef

from capgate_kg.policy.vocabulary import RDF, XSD
from capgate_kg.syntax.numbers import Number, as_number
from capgate_kg.syntax.times import SECOND, parse_duration, parse_instant

MAX_DURATION_DAYS = 999_999

_UNUSABLE = "urn:capgate:unusable:"
_NUMERIC = {URIRef(XSD + name) for name in ("integer", "decimal", "double")}
_OTHER_TEXT = URIRef("urn:capgate:text")
_SCALAR = {*_NUMERIC, URIRef(XSD + "boolean"), _OTHER_TEXT}
_TEXT_TYPES = {
    RDF + "langString",
    *(XSD + name for name in ("anyURI", "normalizedString", "token", "language")),
}
_INTEGER = re.compile(r"[+-]?[0-9]+")
_DOUBLE = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_DATE_TIME = re.compile(r"[0-9-]+T[0-9:.]+?(Z|[+-](?:(?:0[0-9]|1[0-3]):[0-9]{2}|14:00))?")
_ANY = 10**101
_INTEGER_RANGES = {
    "integer": range(-_ANY, _ANY),
    "nonNegativeInteger": range(_ANY),
    "positiveInteger": range(1, _ANY),
    "nonPositiveInteger": range(-_ANY, 1),
    "negativeInteger": range(-_ANY, 0),
}
for _name, _bits in (("Long", 64), ("Int", 32), ("Short", 16), ("Byte", 8)):
    _INTEGER_RANGES[_name.lower()] = range(-(2 ** (_bits - 1)), 2 ** (_bits - 1))
    _INTEGER_RANGES[f"unsigned{_name}"] = range(2**_bits)


def checked_literal(literal: ox.Literal) -> Literal:
    """The literal under its base datatype if well formed; else under one that fits nothing."""
    text, datatype = literal.value, literal.datatype.value
    if datatype == XSD + "string":
        return Literal(text)
    if datatype in _TEXT_TYPES:
        return Literal(text, datatype=_OTHER_TEXT)
    base = _base_type(text, datatype[len(XSD) :]) if datatype.startswith(XSD) else None
    return Literal(text, datatype=XSD + base if base else _UNUSABLE + datatype, normalize=False)


def text_of(term: object) -> str | None:
    """The text of a plain string."""
    return str(term) if isinstance(term, Literal) and term.datatype is None else None


def is_text(term: Literal) -> bool:
    """Whether this is compared as text, whatever its language or type."""
    return term.datatype is None or term.datatype == _OTHER_TEXT


def is_time(term: Literal) -> bool:
    """Whether this has the type of a time or a date."""
    return str(term.datatype) in (XSD + "dateTime", f"{_UNUSABLE}{XSD}date")


def number_of(term: object) -> Number | None:
    """The value of a number, or of text that is a plain decimal."""
    if isinstance(term, Literal) and (term.datatype is None or term.datatype in _NUMERIC):
        return as_number(str(term) if term.datatype is None else term.value)
    return None


def is_scalar(term: object) -> bool:
    """Whether this is text, a number or a boolean."""
    return isinstance(term, Literal) and (term.datatype is None or term.datatype in _SCALAR)


def _base_type(text: str, name: str) -> str | None:
    if name in _INTEGER_RANGES:
        number = as_number(text) if _INTEGER.fullmatch(text) else None
        return "integer" if number is not None and int(number) in _INTEGER_RANGES[name] else None
    if name == "decimal":
        return name if as_number(text) is not None else None
    if name in ("double", "float"):
        return "double" if _is_kept_exactly(text, name) else None
    if name == "boolean":
        return name if text in ("true", "false", "1", "0") else None
    if name in ("dateTime", "dateTimeStamp"):
        # A time with no zone is well formed. A shape refuses it.
        match = _DATE_TIME.fullmatch(text)
        valid = match and parse_instant(text if match[1] else f"{text}Z") is not None
        return "dateTime" if valid else None
    if name in ("dayTimeDuration", "duration"):
        duration = parse_duration(text)
        valid = duration is not None and duration <= MAX_DURATION_DAYS * 86400 * SECOND
        return "dayTimeDuration" if valid else None
    return None


def _is_kept_exactly(text: str, name: str) -> bool:
    """The store keeps a floating-point value in binary, and gives back its shortest spelling."""
    if not _DOUBLE.fullmatch(text) or as_number(number := Decimal(text)) is None:
        return False
    if name == "double":
        return number == as_number(float(text))
    # Single precision keeps any six digits, within its range.
    return not number or (number == Decimal(f"{number:.5e}") and abs(number.adjusted()) < 38)
