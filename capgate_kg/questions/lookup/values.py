"""A task gives values, where a description names their kind: "notes.txt" against "a file"."""

import re

# Each pattern starts at a literal or is bounded, so a long query is scanned in linear time.
_KINDS = {
    "email": re.compile(r"\w@[\w-]{1,63}\.\w"),
    "url web website webpage": re.compile(r"https?://|\bwww\.", re.IGNORECASE),
    "file": re.compile(
        r"\w\.(?:txt|md|pdf|csv|json|ya?ml|xml|log|docx?|xlsx?|pptx?|png|jpe?g|zip)\b",
        re.IGNORECASE,
    ),
    "money": re.compile(r"[$€£¥] ?\d|\d ?(?:[€£¥]|USD|EUR|GBP)|\b[A-Z]{2}\d\d[A-Z\d]{11,30}\b"),
    "date day": re.compile(
        r"\b\d{4}-\d\d-\d\d\b"
        r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6} \d\d?(?!\d)"
    ),
}


def kinds_in(text: str) -> list[str]:
    """Words for each kind of value that the text holds."""
    return [word for words, shape in _KINDS.items() if shape.search(text) for word in words.split()]
