"""From a line to its tokens, by tree-sitter.

Its grammar is made for editors: it binds `|` and `>` more loosely than bash does, and passes over
some characters. So only the leaves are taken, of the listed types, and every gap is checked.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node, Parser

from capgate_kg.shell import NotUnderstood
from capgate_kg.shell.grammar import BASH
from capgate_kg.syntax import lazy

_GROUPS = {
    *("program", "list", "pipeline", "subshell", "command", "command_name"),
    *("redirected_statement", "file_redirect", "heredoc_redirect"),
}
_WORDS = {"word", "number", "string", "raw_string", "concatenation", "variable_assignment"}
REDIRECTIONS = {"<", ">", ">>", ">&", "&>", "&>>", "<<"}
_OPERATORS = {"&&", "||", "|", "|&", ";", "&", "(", ")", *REDIRECTIONS}
_GAP = re.compile(rb"(?:[ \t]\\\n|[ \t\n])*")
_UNSEEN = lazy.pattern("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_DELIMITER = lazy.pattern(rb"""(['"])(\w+)\1""")


class Token(NamedTuple):
    kind: Literal["word", "operator", "descriptor", "document"]
    text: str


NEWLINE = Token("operator", "\n")


def parse(line: str) -> Node:
    return Parser(BASH).parse(line.encode(errors="replace")).root_node


def tokens_of(line: str, root: Node) -> list[Token]:
    """A here-document's text stands in the place of its delimiter. Raises NotUnderstood."""
    if root.has_error or (not line.isprintable() and _UNSEEN.search(line)):
        raise NotUnderstood("it does not parse, or has a control character")
    source, end, last = line.encode(), 0, ""
    tokens: list[Token] = []
    awaited: int | None = None  # The token that waits for a here-document's text.
    for node in _leaves(root):
        text, kind = source[node.start_byte : node.end_byte], node.type
        if kind == "heredoc_body":
            continue
        if kind == "heredoc_end" and awaited is not None:
            body = _document(tokens[awaited].text, source[end:], node.end_byte - end)
            tokens[awaited], awaited = Token("document", body), None
        else:
            gap = source[end : node.start_byte]
            if not _GAP.fullmatch(gap) or not (gap or _may_touch(last, kind, tokens)):
                raise NotUnderstood("the shell may split it otherwise")
            if b"\n" in gap.replace(b"\\\n", b""):
                if awaited is not None:
                    raise NotUnderstood("a here-document starts in the middle of a command")
                tokens.append(NEWLINE)
            if kind == "heredoc_start" and awaited is None:
                if not (delimiter := _DELIMITER.fullmatch(text)):
                    raise NotUnderstood("a here-document is not quoted")
                awaited = len(tokens)
                tokens.append(Token("document", delimiter[2].decode()))
            elif kind != "comment":
                tokens.append(_token(kind, text.decode()))
            elif b"\n" in text or source[node.end_byte : node.end_byte + 1] not in (b"", b"\n"):
                raise NotUnderstood("the shell may end a comment elsewhere")
        end, last = node.end_byte, kind
    if awaited is not None or source[end:].strip(b" \t\n"):
        raise NotUnderstood("its end is not clear")
    return tokens


def _leaves(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _GROUPS:
            pending += reversed(node.children)
        else:
            yield node


def _token(kind: str, text: str) -> Token:
    if kind in _WORDS:
        return Token("word", text)
    if kind in _OPERATORS and kind == text:
        return Token("operator", text)
    if kind == "file_descriptor" and text in ("1", "2"):
        return Token("descriptor", text)
    raise NotUnderstood("it has more than plain words and operators")


def _may_touch(last: str, kind: str, tokens: list[Token]) -> bool:
    """Whether bash, too, would end a token between these two."""
    if not last:
        return True
    if kind == "comment":
        return False
    if last in _OPERATORS:
        return kind not in _OPERATORS or (last == ")" and kind != "(")
    if kind in REDIRECTIONS and last != "file_descriptor":
        return not re.fullmatch(r"\d+|\{.*\}", tokens[-1].text)  # Those name a descriptor.
    return kind in _OPERATORS and kind != "(" and not (last == "file_descriptor" and kind[0] == "&")


def _document(delimiter: str, rest: bytes, length: int) -> str:
    """The text as bash finds it, which must end where the parser says."""
    found = re.match(rb"(?s)[ \t]*\n(.*?)(?<=\n)%b(?=\n|\Z)" % delimiter.encode(), rest)
    if found is None or found.end() != length:
        raise NotUnderstood("the shell may end a here-document elsewhere")
    return found[1].decode()
