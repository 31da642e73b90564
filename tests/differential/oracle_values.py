"""What each test says of one value. A truth is True, False or None (unknown).

It shares no code with the product, and assumes that no path in a request crosses a symlink.
"""

import ipaddress
import math
import re
import shlex
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from zoneinfo import ZoneInfo

MAX_DIGITS = 100
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_remembered = lru_cache(10_000, typed=True)  # Values come from small pools.


def all_of(truths):
    found = True
    for truth in truths:
        if truth is False:
            return False
        found = found and truth
    return found


def any_of(truths):
    found = False
    for truth in truths:
        if truth:
            return True
        found = None if truth is None else found
    return found


def negated(truth):
    return None if truth is None else not truth


@_remembered
def matches(pattern, text):
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))


def number(value):
    """The value as a whole number or a fraction, or None."""
    if type(value) in (int, float, str, Decimal):
        return _written_number(value)
    return value if type(value) is Fraction else None


@_remembered
def _written_number(value):
    if isinstance(value, float) and math.isfinite(value):
        value = Decimal(repr(value))
    if type(value) in (int, Decimal):
        value = format(Decimal(value), "f")
    digits = f"[0-9]{{1,{MAX_DIGITS}}}"
    if isinstance(value, str) and re.fullmatch(rf"-?{digits}(\.{digits})?", value):
        return Fraction(value) if "." in value else int(value)
    return None


def is_scalar(value):
    return isinstance(value, (str, bool)) or number(value) is not None


def total(values):
    terms = list(map(number, values))
    return None if None in terms or min(terms, default=0) < 0 else sum(terms)


def apply_test(test, value, operands, request, beside):
    """`beside` holds the modifiers."""
    if operands is None or not is_scalar(value):
        return None
    if test == "matches":
        operands = [each.replace(r"\d", "[0-9]") for each in operands]  # In RE2, it is ASCII.
        flags = re.DOTALL | (re.IGNORECASE if beside.get("ignoreCase") else 0)
        return (
            any(re.fullmatch(each, value, flags) for each in operands)
            if isinstance(value, str)
            else None
        )
    if beside.get("ignoreCase"):
        value, *operands = (v.casefold() if isinstance(v, str) else v for v in [value, *operands])
    if test == "mentionedIn":
        found = (is_mentioned(value, text) if isinstance(text, str) else None for text in operands)
        return None if isinstance(value, bool) else any_of(found)
    if test in ("oneOf", "noneOf"):
        found = one_of(value, operands)
        return found if test == "oneOf" else negated(found)
    if test in ("atMost", "atLeast"):
        value, bounds = number(value), [number(operand) for operand in operands]
        if value is None or None in bounds or not bounds:
            return None
        within = {value <= bound if test == "atMost" else value >= bound for bound in bounds}
        return within.pop() if len(within) == 1 else None  # Bounds that disagree prove nothing.
    if not isinstance(value, str):
        return None
    if test in ("maxAge", "before", "after", "during"):
        zone = ZoneInfo(beside["zone"][0]) if "zone" in beside else None
        moment, now = _moment(value, zone), datetime.fromisoformat(request["at"])
        return moment and _on_time(test, moment, operands, zone, now)
    one = {"like": matches, "under": _under, "host": _host, "mailDomain": _mail, "command": _runs}
    return any_of(one[test](operand, value) for operand in operands)


def one_of(value, operands):
    comparisons = []
    for operand in operands:
        if type(value) is type(operand) and isinstance(value, (str, bool)):
            comparisons.append(value == operand)
        elif number(value) is not None and number(operand) is not None:
            comparisons.append(number(value) == number(operand))
    return None if operands and not comparisons else any(comparisons)


def _segments(path):
    kept = []
    for segment in path.split("/"):
        if segment == "..":
            kept = kept[:-1]
        elif segment not in ("", "."):
            kept.append(segment)
    return kept


@_remembered
def _under(folder, path):
    if not path.startswith("/") or "\0" in path:
        return None
    folder, path = _segments(folder), _segments(path)
    if path[: len(folder)] == folder:
        return True
    return None if folder[: len(path)] == path else False


def _is_dns_name(host):
    # A last label that starts with a digit would be read as part of an address.
    return bool(re.fullmatch(r"([a-z0-9-]+\.)*[a-z][a-z0-9-]*", host))


def _is_canonical_address(host):
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return host == (f"[{address}]" if address.version == 6 else str(address))


@_remembered
def _host(wanted, url):
    if re.search(r"[\s\\]", url):
        return None
    authority = re.split("[/?#]", re.sub("^https?://", "", url.lower()))[0]
    host = re.sub(":[0-9]+$", "", authority).removesuffix(".")
    if not (_is_dns_name(host) or _is_canonical_address(host)):
        return None
    return matches(wanted.lower(), host)


@_remembered
def _mail(wanted, address):
    mailbox, _, domain = address.lower().partition("@")
    if not re.fullmatch("[a-z0-9._+-]+", mailbox) or not _is_dns_name(domain):
        return None
    return domain == wanted.lower()


@_remembered
def _runs(wanted, command):
    quote = None
    for character in command:
        if quote is None and character in "'\"":
            quote = character
        elif character == quote:
            quote = None
        elif (
            not character.isprintable()
            or (quote is None and character in ";&|<>()*?[")
            or (quote != "'" and character in "$`")
        ):
            return None
    if quote or not command.strip():
        return None
    return shlex.split(command)[: len(wanted.split())] == wanted.split()


@_remembered
def _moment(value, zone):
    """An aware time, or None."""
    text = value.isoformat() if isinstance(value, date) else value
    form = r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?)?"
    try:
        moment = datetime.fromisoformat(re.fullmatch(form, text)[0])
    except (TypeError, ValueError):
        return None
    if moment.tzinfo or not zone:
        return moment if moment.tzinfo else None
    tries = {moment.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    real = [each for each in tries if each.astimezone(zone).replace(tzinfo=None) == moment]
    return real[0] if len(real) == 1 else None


def _on_time(test, moment, operands, zone, now):
    if test == "maxAge":
        return None if moment > now else now - moment <= timedelta(seconds=operands[0])
    if test == "during":
        return any(is_during(span, moment.astimezone(zone)) for span in operands)
    bound = _moment(operands[0], zone)
    return bound and (moment < bound if test == "before" else moment > bound)


def is_during(span, local):
    days, _, hours = span.rpartition(" ") if ":" in span else (span, "", "00:00-24:00")
    start, end = hours.split("-")
    named = set()
    for part in days.replace(" ", "").split(","):
        fortnight = (DAYS * 2)[DAYS.index(part[:3]) :]
        named.update(fortnight[: fortnight.index(part[-3:]) + 1])
    today, yesterday, clock = DAYS[local.weekday()], DAYS[local.weekday() - 1], f"{local:%H:%M}"
    if start < end:
        return today in named and start <= clock < end
    return (today in named and clock >= start) or (yesterday in named and clock < end)


def words_of(text):
    """(start, end without any closing punctuation, end) of each word."""
    words, start = [], 0
    for at, character in enumerate(text + " "):
        is_comma = character == "," and not re.match("[0-9]", text[at + 1 :])
        if character.isspace() or character in "\"'()[]{}<>;" or is_comma:
            if at > start:
                words.append((start, start + len(text[start:at].rstrip(".:!?")), at))
            start = at + 1
    return words


def has_words(text, value):
    words = words_of(text)
    places = range(len(text) + 1)
    starts = [at for at in places if not any(start < at < end for start, _, end in words)]
    ends = [at for at in places if not any(start < at < short for start, short, _ in words)]
    has_word = any(start < short for start, short, _ in words_of(value))
    return has_word and any(text.startswith(value, at) and at + len(value) in ends for at in starts)


@_remembered
def is_mentioned(value, text):
    words = words_of(text)
    if isinstance(value, str) and has_words(text, value):
        return True
    if number(value) is None or (isinstance(value, str) and re.match("-?0[0-9]", value)):
        return False
    return any(number(text[start:end].strip("$€")) == number(value) for start, end, _ in words)
