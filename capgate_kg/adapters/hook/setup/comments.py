"""JSON with comments, which Gemini CLI and Copilot CLI accept in their settings."""

import re
from difflib import SequenceMatcher

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_TOKEN = re.compile(rf"((?:\s|{_COMMENT})*+)({_STRING}|[\w.+-]+|\S|\Z)")


def without_comments(text: str) -> str:
    """Everything else keeps its line and column."""
    return re.sub(rf"({_STRING})|{_COMMENT}", lambda m: m[1] or re.sub(".", " ", m[0]), text)


def laid_out_as(old: str, new: str) -> str:
    """The tokens of `new`, with all the comments of `old`, and its spacing where the two agree."""
    # With a line's end, a last comment cannot swallow what is put after it.
    before, after = (_TOKEN.findall(each.removesuffix("\n") + "\n") for each in (old, new))
    was, now = ([token for _, token in each] for each in (before, after))
    parts: list[str] = []
    for change, start, end, first, last in SequenceMatcher(None, was, now, False).get_opcodes():
        if change == "equal":
            parts += map("".join, before[start:end])
        else:
            parts += (gap for gap, _ in before[start:end] if gap.strip())
            parts += map("".join, after[first:last])
    return "".join(parts)
