"""A `what_can` answer as Markdown, for a system prompt."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from capgate_kg.questions.words import bounded
from capgate_kg.text import printable, shorten

MIN_LENGTH = 1500

_NAMES_IN_A_LINE = 10
_MAX_ACTED_FOR = 3
_CUT = "This list is cut short: {:,} more lines did not fit. Their rules still apply."
_HEADINGS = {
    "allowed": "Allowed",
    "conditional": "Allowed on conditions",
    "escalates": "Needs a human's approval",
    "denied": "Held, but denied",
}


def briefing(answer: Mapping[str, Any], max_length: int) -> str:
    """At most `max_length` characters. Raises ValueError if that is below MIN_LENGTH."""
    if max_length < MIN_LENGTH:
        raise ValueError(f"max_length must be at least {MIN_LENGTH:,}")
    sections = {
        "Forbidden, whatever else is listed": list(map(_restriction, answer["prohibitions"])),
        "Ask a human first": list(map(_restriction, answer["guardrails"])),
    }
    for status, heading in _HEADINGS.items():
        entries = (entry for entry in answer["capabilities"] if entry["status"] == status)
        sections[heading] = [line for entry in entries for line in _capability(entry)]
    sections = {heading: lines for heading, lines in sections.items() if lines}
    opening = _opening(answer)
    frame = len(opening) + len(_CUT) + 20 + sum(len(heading) + 6 for heading in sections)
    kept = _fitting(sections, max_length - frame)
    parts = [opening]
    parts += [f"## {heading}\n\n" + "\n".join(lines) for heading, lines in kept.items() if lines]
    if left_out := sum(map(len, sections.values())) - sum(map(len, kept.values())):
        parts.append(_CUT.format(left_out))
    return "\n\n".join(parts) + "\n"


def _fitting(sections: Mapping[str, list[str]], room: int) -> dict[str, list[str]]:
    """Sections take turns, so that a long one cannot crowd out the others."""
    kept: dict[str, list[str]] = {heading: [] for heading in sections}
    for turn in range(max(map(len, sections.values()), default=0)):
        for heading, lines in sections.items():
            if turn < len(lines) and len(lines[turn]) < room:
                kept[heading].append(lines[turn])
                room -= len(lines[turn]) + 1
    return kept


def _opening(answer: Mapping[str, Any]) -> str:
    sentences = [
        "A gate checks each of your calls. A call that is not listed here is denied.",
        "A call over a limit or budget escalates: it waits for a human.",
        "`*` stands for any text. Where a name is listed twice, either line is enough.",
    ]
    if above := answer["acts_for"]:
        more = " and others" if len(above) > _MAX_ACTED_FOR else ""
        chain = " and for ".join(name[:80] for name in above[:_MAX_ACTED_FOR])
        sentences.append(f"You act for {chain}{more}, and can never do more than they can.")
    if answer["valid"]:
        sentences.append(f"Your authority holds {answer['valid']}.")
    if not answer["active"]:
        sentences.append("At present every call is denied: the authority is out of date.")
    return f"# What {_code(shorten(answer['agent'])[:100])} may do\n\n{' '.join(sentences)}"


def _capability(entry: Mapping[str, Any]) -> list[str]:
    notes = [f"you lack {' and '.join(entry['needs'])}"] if entry["needs"] else []
    notes += entry["terms"]
    notes += [f"subject to {title}" for title in entry["restricted_by"]]
    notes += entry["delegation"]
    names = entry["names"]
    return [
        _line(names[start : start + _NAMES_IN_A_LINE], notes)
        for start in range(0, len(names), _NAMES_IN_A_LINE)
    ]


def _restriction(rule: Mapping[str, Any]) -> str:
    return _line(rule["names"], [f"{rule['when']} ({rule['name']})", rule["message"]])


def _line(names: list[str], notes: Sequence[str | None]) -> str:
    line = f"- {', '.join(_code(shorten(name, 200)) for name in names)}"
    if words := printable("; ".join(filter(None, notes))):
        line += ": " + words.replace("<", r"\<")
    return bounded(line)


def _code(text: str) -> str:
    """A code span that no backtick inside can close."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest + 1)
    return f"{fence} {text} {fence}" if longest else f"`{text}`"
