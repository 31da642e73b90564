"""What a condition means, the slow and obvious way. A truth is True, False or None (unknown).

It shares no code with the product, and assumes that no path in a request crosses a symlink.
"""

import ipaddress
import math
import re
import shlex
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from tests.differential.model import Combination, From, InSet, Own

ABSENT = object()
UNKNOWN = object()
MAX_DIGITS = 100


def all_of(truths):
    truths = list(truths)
    return False if False in truths else None if None in truths else True


def any_of(truths):
    truths = list(truths)
    return True if True in truths else None if None in truths else False


def negated(truth):
    return None if truth is None else not truth


def matches(pattern, text):
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))


def number(value):
    """The value as a fraction, or None."""
    if isinstance(value, Fraction):
        return value
    if isinstance(value, float) and math.isfinite(value):
        value = Decimal(repr(value))
    if type(value) in (int, Decimal):
        value = format(Decimal(value), "f")
    digits = f"[0-9]{{1,{MAX_DIGITS}}}"
    if isinstance(value, str) and re.fullmatch(rf"-?{digits}(\.{digits})?", value):
        return Fraction(value)
    return None


def is_scalar(value):
    return isinstance(value, str | bool) or number(value) is not None


def select(path, request):
    """ABSENT, or the list of values at the path, some of which may be UNKNOWN."""
    values, fanned_out = [request], False
    for name, quoted, index in re.findall(r"\.(\w+)|\['([^']*)'\]|\[(\*|-?\d+)\]", path):
        if index == "*":
            values = [item for v in values for item in (v if isinstance(v, list) else [UNKNOWN])]
            fanned_out = True
            continue
        values = [_step(value, int(index) if index else name or quoted) for value in values]
        if not fanned_out and values[0] is None:
            return ABSENT
    return [UNKNOWN if value is None else value for value in values]


def _step(value, key):
    if isinstance(key, str):
        return value.get(key) if isinstance(value, dict) else UNKNOWN
    if not isinstance(value, list):
        return UNKNOWN
    return value[key] if -len(value) <= key < len(value) else None


def total(values):
    terms = [number(value) for value in values]
    return None if any(term is None or term < 0 for term in terms) else sum(terms, Fraction(0))


def truth(condition, policy, principal, request):
    if isinstance(condition, Combination):
        parts = [truth(part, policy, principal, request) for part in condition.parts]
        if condition.combinator == "not":
            return negated(parts[0])
        return all_of(parts) if condition.combinator == "allOf" else any_of(parts)

    def passes(value, tests=condition.tests):
        return all_of(
            apply_test(test, value, _resolve(operands, policy, principal, request), request)
            for test, operands in tests.items()
        )

    values = select(condition.path, request)
    if values is ABSENT:
        return condition.if_absent
    if condition.selector in ("value", "every"):
        return all_of(map(passes, values))
    if condition.selector == "some":
        return any_of(map(passes, values))
    if condition.selector == "sum":
        return passes(total(values))
    counted = [None if v is UNKNOWN else passes(v, condition.where or {}) for v in values]
    return None if None in counted else passes(sum(counted))


def _resolve(operands, policy, principal, request):
    """The operands' values, or None if one cannot be had."""
    resolved = []
    for operand in operands:
        match operand:
            case InSet():
                values = policy.sets[operand.id]
            case From():
                values = select(operand.path, request)
            case Own():
                values = principal.own.get(operand.property) or ABSENT
            case _:
                values = [operand]
        if values is ABSENT or not all(map(is_scalar, values)):
            return None
        resolved += values
    return resolved


def apply_test(test, value, operands, request):
    if operands is None or not is_scalar(value):
        return None
    if test in ("oneOf", "noneOf"):
        found = _one_of(value, operands)
        return found if test == "oneOf" else negated(found)
    if test in ("atMost", "atLeast"):
        value, bounds = number(value), [number(operand) for operand in operands]
        if value is None or None in bounds or not bounds:
            return None
        within = {value <= bound if test == "atMost" else value >= bound for bound in bounds}
        return within.pop() if len(within) == 1 else None  # Bounds that disagree prove nothing.
    if not isinstance(value, str):
        return None
    if test == "maxAge":
        return _recent(value, operands[0], datetime.fromisoformat(request["at"]))
    one = {"like": matches, "under": _under, "host": _host, "mailDomain": _mail, "command": _runs}
    return any_of(one[test](operand, value) for operand in operands)


def _one_of(value, operands):
    comparisons = []
    for operand in operands:
        if type(value) is type(operand) and isinstance(value, str | bool):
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


def _host(wanted, url):
    if re.search(r"[\s\\]", url):
        return None
    authority = re.split("[/?#]", re.sub("^https?://", "", url.lower()))[0]
    host = re.sub(":[0-9]+$", "", authority).removesuffix(".")
    if not (_is_dns_name(host) or _is_canonical_address(host)):
        return None
    return matches(wanted.lower(), host)


def _mail(wanted, address):
    mailbox, _, domain = address.lower().partition("@")
    if not re.fullmatch("[a-z0-9._+-]+", mailbox) or not _is_dns_name(domain):
        return None
    return domain == wanted.lower()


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


def _recent(text, seconds, now):
    if not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", text):
        return None
    try:
        age = now - datetime.fromisoformat(text)
    except ValueError:
        return None
    return None if age < timedelta(0) else age <= timedelta(seconds=seconds)
