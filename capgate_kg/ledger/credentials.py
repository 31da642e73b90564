"""Masking credentials in what the ledger stores.

Kingfisher knows the vendors' tokens. It takes long to load, so it sees only text with a word that
could be one. What is secret by its place, such as a header or a password, is found here.

A mask never covers a space, a quote or a shell's operator: an agent could otherwise hide a command
from an approver by dressing it as a secret. Every pattern takes linear time.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[masked]"

_PLAIN = r"""[^\s"'`\\;|&<>()]"""
_SECRET = rf"(?!\$(?-i:[A-Z_{{(])){_PLAIN}++"  # $NAME only says where the secret is.
# Under a vaguer name than "password", `token: USDC` or an address is something to approve.
_LONG_SECRET = rf"(?!0x|[/~.]|arn:|https?:)(?={_PLAIN}{{16}})(?={_PLAIN}{{0,64}}[0-9]){_SECRET}"
_ASSIGNED = r"(?:=|(?:[ \t]++=|[ \t]*+:)[ \t]*+)"  # In `PASSWORD= rm`, rm is a command.
_AFTER_A_NAME = rf"""(?:\\?["'])?{_ASSIGNED}(?:\\?["'])?"""
# Each pattern stands under its hints, and matches no text that lacks them all. Compiling one takes
# a millisecond. No hint has an i, which the patterns, unlike `casefold`, also see in \u0131.
_BY_PLACE = {
    ("auth",): (
        f"authorization{_AFTER_A_NAME}"
        rf"(?:bearer|basic|token|bot|apikey|negotiate|ntlm)[ \t]++({_SECRET})"
    ),
    ("pass", "_pwd", "key", "secret", "cook"): (
        "(?:passw(?:or)?d|passphrase|_pwd|api[_-]?key|client[_-]?secret|cookie)"
        f"{_AFTER_A_NAME}({_SECRET})"
    ),
    ("auth", "token", "secret", "credent", "key"): (
        "(?:authorization|token|secret|credentials?|(?:access|secret|private|account)[_-]?key)"
        f"{_AFTER_A_NAME}({_LONG_SECRET})"
    ),
    ("--pass", "--ap", "--cl"): (
        rf"""--(?:password|passphrase|api-key|client-secret)[ \t]++["']?(?!-)({_SECRET})"""
    ),
    ("bearer", "--token"): rf"""(?:bearer|--token)[ \t]++["']?({_LONG_SECRET})""",
    ("-u",): rf"""(?<!\S)(?:-u|--user)[ =]["']?[\w.@+-]*+:(?![0-9]++(?!\S))({_SECRET})""",
    ("@",): r"""://[^\s/:@"']*+:(?!\$(?-i:[A-Z_{(]))([^\s"'`\\;|&<>()/?#]+)@""",
    ("mysql", "adb"): rf"""(?:mysql|mariadb)[^\n;|&]{{0,200}}? (?-i:-p)["']?({_SECRET})""",
    ("sshpass", "docker log"): (
        r"(?:sshpass|docker login)[^\n;|&]{0,200}? (?-i:-p) ?"
        rf"""["']?(?![0-9]{{1,5}} )({_SECRET})"""
    ),
    ("cgt_",): r"(cgt_[0-9a-f]{16,}+)",
}
_ANY_HINT = "|".join(dict.fromkeys(hint for hints in _BY_PLACE for hint in hints))
_KEY_BLOCK = r"(?s)PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END|\Z)"
_KEY_LINE = r"(?:(?<=\\n)|(?<!\\))[A-Za-z0-9+/]{16,}+=*"
_WORD = r"(?a)[\w+-]{16,}+"
_JUMBLE = r"[a-z][A-Z0-9]|[0-9][A-Za-z]|[A-Z][0-9]|[A-Z]{3}(?=[A-Za-z])|[0-9]{4}"
_LEAST_JUMBLES = 4  # Names such as list_s3_objects_v2 have fewer.


def masked(value: Any, name: str = "") -> Any:
    """A copy of a JSON value without its credentials. `name` is the key that it stood under."""
    if isinstance(value, str):
        return _masked_text(value, name)
    if isinstance(value, list | tuple):
        return [masked(each, name) for each in value]
    if not isinstance(value, dict):
        return value
    copy: dict[str, Any] = {}
    for number, (key, each) in enumerate(value.items()):
        shown = _masked_text(key, "")
        copy[f"{shown} ({number})" if shown in copy else shown] = masked(each, key)
    return copy


def _masked_text(text: str, name: str) -> str:
    # A member is read as the line `name=text`, so one set of patterns serves both.
    label = f"{name[-64:]}=" if name else ""
    line = label + text
    spans = _found_by_scanner(line) if _may_hold_token(line) else []
    if re.search(_ANY_HINT, folded := line.casefold()):
        for hints, pattern in _BY_PLACE.items():
            if any(hint in folded for hint in hints):
                spans += [found.span(1) for found in re.finditer(pattern, line, re.IGNORECASE)]
    if "PRIVATE KEY" in line:
        for block in re.finditer(_KEY_BLOCK, line):
            spans += _key_lines(line, *block.span())
    pieces: list[str] = []
    done = len(label)
    for start, end in sorted(spans):
        if start >= done:
            pieces += line[done:start], MASK
        elif end > done and not pieces:
            pieces.append(MASK)
        done = max(done, end)
    return "".join(pieces) + line[done:] if pieces else text


def _may_hold_token(text: str) -> bool:
    """A commit's hash or a UUID counts only where it is assigned to something."""
    for word in re.finditer(_WORD, text):
        if len(re.findall(_JUMBLE, word[0][:256])) >= _LEAST_JUMBLES and (
            word[0].strip("0123456789abcdef-")
            or text[max(word.start() - 8, 0) : word.start()].rstrip(" \"'").endswith(("=", ":"))
        ):
            return True
    return False


def _found_by_scanner(text: str) -> list[tuple[int, int]]:
    # One byte for each character, so that offsets agree. A NUL would make it guess at UTF-16.
    data = text.encode("ascii", "replace").replace(b"\0", b" ")
    spans: list[tuple[int, int]] = []
    for finding in _scanner().scan(data):
        if finding.visible:  # The others are hosts and account names that go with a secret.
            place = finding.to_dict()["location"]
            start, end = place["start_offset"], place["end_offset"]
            is_plain = re.fullmatch(f"{_PLAIN}++", text[start:end])
            spans += [(start, end)] if is_plain else _key_lines(text, start, end)
    return spans


def _key_lines(text: str, start: int, end: int) -> list[tuple[int, int]]:
    return [found.span() for found in re.compile(_KEY_LINE).finditer(text, start, end)]


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)  # It would mask a whole encoded script for one token in it.
