"""Claude Code sends no event for a no, nor for a call that is stopped as it runs.

Only its transcript tells the two apart.
"""

import os
import re
from pathlib import Path

MAX_IDS = 2000

_TAIL_BYTES = 4 * 2**20  # An interruption ends the turn, so it is near the end.
# A quote within a text is escaped, so no text that a tool gave back matches these.
_ID = re.compile(rb'"(?:tool_use_id|type":"tool_use","id)":"([\w-]{1,200})"')
_REFUSED = b'"toolDenialBeforeRun":true'


def unrefused(transcript: str | None) -> list[str]:
    """The latest calls that a transcript knows, and does not show as refused before they ran."""
    if transcript is None or not Path(transcript).is_file():
        return []
    with Path(transcript).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        lines = file.readlines()
    refusals = (line for line in lines if _REFUSED in line and b'"role":"assistant"' not in line)
    refused = {each for line in refusals for each in _ID.findall(line)[:1]}
    known = dict.fromkeys(each for line in lines for each in _ID.findall(line))
    return [each.decode() for each in known if each not in refused][-MAX_IDS:]
