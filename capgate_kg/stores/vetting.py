"""Proving that a query has no SERVICE or FROM clause, with the parser that will run it.

pyoxigraph shows no syntax tree, and a second parser could read the text differently. So the two
words are misspelt wherever they occur, and pyoxigraph parses the result. In a string, a comment,
an IRI or a name, that changes nothing to the syntax. As a keyword, the word no longer parses.

Parsing can crash the process or take very long, so only the query's own process calls this.
"""

import re

import pyoxigraph as ox

from capgate_kg.errors import QueryError
from capgate_kg.text import shorten


def _spellings(letters: str) -> str:
    """SPARQL lets any letter be written as an escape."""
    return "".join(
        rf"(?:{letter}|\\u0*+(?:{ord(letter):x}|{ord(letter.upper()):x}))" for letter in letters
    )


# Both words have an r, which is part of no escape or number there.
_WORDS = re.compile(
    f"({_spellings('se')}(?={_spellings('rvice')})|{_spellings('f')}(?={_spellings('rom')}))"
    f"{_spellings('r')}",
    re.IGNORECASE,
)
_NEVER_PARSES = "\n\0"
NOT_SYNTAX = re.compile(r"""<[^\s<>]*+>|"[^"\n]*+"|'[^'\n]*+'|#.*+""")
_UPDATE = re.compile(
    r"(?<![\w?$:-])(?:INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|ADD|MOVE|COPY)(?![\w:-])", re.IGNORECASE
)
_PREFIX = re.compile(r"(?<![\w:.-])([^\W\d_][\w-]*+):")
# Among the tokens that the parser expected, a sentence is its real complaint.
_REASON = re.compile(r"(?<=[ :])[A-Z][a-z]+(?: [\w*-]+){3,}")


def vet(text: str, prefixes: dict[str, str]) -> None:
    """Raises QueryError if the query has a SERVICE or FROM clause."""
    if not _WORDS.search(text):
        return
    letter = _unused_letter(" ".join([text, *prefixes]).lower())

    def misspell(words: str) -> str:
        return _WORDS.sub(lambda match: match[1] + _in_case_of(match[0][-1], letter), words)

    disguised = misspell(text)
    renamed = {misspell(prefix): iri for prefix, iri in prefixes.items()}
    fault = _syntax_fault(disguised, renamed)
    if fault is None:
        return
    # With this tail neither text can run. If they fail alike, the two words are not the cause.
    as_written = _syntax_fault(text + _NEVER_PARSES, prefixes)
    if as_written == _syntax_fault(disguised + _NEVER_PARSES, renamed):
        raise syntax_error(fault, text, prefixes)
    raise QueryError("SERVICE and FROM are refused: a query reads this policy and nothing else")


def syntax_error(fault: str, text: str, prefixes: dict[str, str]) -> QueryError:
    """The parser's complaint, with the likely cause. The parser itself names neither of these."""
    words = NOT_SYNTAX.sub(" ", text)
    if _UPDATE.search(words):
        return QueryError("updates are refused: use SELECT, ASK, CONSTRUCT or DESCRIBE")
    declared = {*prefixes, *re.findall(r"PREFIX\s*+([\w-]++):", words, re.IGNORECASE)}
    unknown = [prefix for prefix in _PREFIX.findall(words) if prefix not in declared]
    if unknown:
        known = shorten(", ".join(f"{prefix}:" for prefix in sorted(prefixes)), 200)
        return QueryError(f"the prefix {shorten(unknown[0])}: is not declared (known: {known})")
    # The parser looks a few characters ahead, and then reports the longest keyword that it tried.
    fault = re.sub(r": expected (?:OPTIONAL$|one of LATERAL, SERVICE\b.*)", "", fault)
    if reason := _REASON.search(fault):
        fault = f"{fault.partition(': ')[0]}: {reason[0]}"
    fault = re.sub(r"^error at (\d+):(\d+)", r"near line \1, column \2", fault)
    return QueryError(f"not valid SPARQL: {shorten(fault, 200)}")


def _unused_letter(text: str) -> str:
    for letter in "qzjkwxy":
        if f"se{letter}vice" not in text and f"f{letter}om" not in text:
            return letter
    raise QueryError('the query cannot be vetted: rename what resembles "service" or "from"')


def _in_case_of(model: str, letter: str) -> str:
    return letter.upper() if model.isupper() else letter


def _syntax_fault(text: str, prefixes: dict[str, str]) -> str | None:
    try:
        ox.Store().query(text, prefixes=prefixes)
    except SyntaxError as error:
        return str(error)
    except RuntimeError:
        pass  # It parsed. The real run gives this error again, with the names as written.
    return None
