"""The text of a first policy, and the cases that go with it."""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from textwrap import wrap
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

from pyoxigraph import Literal

from capgate_kg.adapters.drafting.suggestions import suggestions
from capgate_kg.adapters.drafting.tools import DraftError, Tool, flaw_in
from capgate_kg.adapters.drafting.traits import Leak, leak_among, traits_of
from capgate_kg.text import quoted

OWNER = "owner"

_HERE = Path(__file__).parent
_LAST_LINES = "# Keep this line last.\nex:end-of-policy a owl:Ontology .\n"
_WIDTH = 100


class Draft(NamedTuple):
    policy: str
    cases: list[dict[str, Any]]


def starter(agent: str) -> Draft:
    """Raises DraftError, as `from_tools` does, for a name that an agent cannot have."""
    cases = [
        _case(agent, "read_record", "allow"),
        _case(agent, "refund", "allow", args={"amount": 100}),
        _case(agent, "refund", "escalate", "over-limit", args={"amount": 101}),
        _case(OWNER, "refund", "allow", args={"amount": 101}),
        _case(agent, "send_email", "allow", args={"to": "team@example.com"}),
        _case(agent, "send_email", "escalate", "check-failed", args={"to": "team@example.net"}),
        _case(agent, "publish", "escalate", "level-too-low"),
        _case(OWNER, "delete_record", "deny", "prohibited"),
        _case(agent, "run_shell", "deny", "undeclared"),
    ]
    return Draft("\n".join([_filled("starter.ttl", agent), _LAST_LINES]), cases)


def from_tools(agent: str, tools: list[Tool]) -> Draft:
    sections = {
        "Allowed: these say that they only read": [tool for tool in tools if tool.read_only],
        "These wait for the owner": [tool for tool in tools if not tool.read_only],
    }
    parts = [_filled("drafted.ttl", agent, held=_listed([_iri(tool) for tool in tools]))]
    for heading, members in sections.items():
        if members:
            parts += [f"# {heading}\n", "\n".join(map(_capability, members)) + "\n"]
    leak = leak_among(tools)
    cases = [case for tool in tools for case in _cases(agent, tool)]
    if leak:
        parts.append(_guardrail(leak))
        guarded = {name.casefold() for name in leak.sends}
        for case in cases:
            if case["capability"].casefold() in guarded:
                case["history"] = {"calls": []}  # With no session, the guardrail would fire.
        cases.append(_leaking_case(agent, leak, tools))
    unlisted = _other_than("unlisted_tool", {tool.name for tool in tools})
    return Draft(
        "\n".join([*parts, _LAST_LINES]), [*cases, _case(agent, unlisted, "deny", "undeclared")]
    )


def _filled(template: str, agent: str, **parts: str) -> str:
    if flaw := f"{OWNER} is the human who approves" if agent == OWNER else flaw_in(agent):
        raise DraftError(f"an agent cannot be named {quoted(agent)}: {flaw}")
    text = (_HERE / template).read_text(encoding="utf-8")
    return text.format(agent=Literal(agent), namespace=f"urn:capgate:policy:{uuid4()}", **parts)


def _capability(tool: Tool) -> str:
    level = "User" if tool.read_only else "Admin"
    lines = [f"{_iri(tool)} a cg:Capability ; cg:authorizationLevel cg:{level} ;"]
    if traits := traits_of(tool):
        lines[0] += f" dct:type {', '.join(traits)} ;"
    prose = {"label": tool.title, "comment": tool.description}
    if stated := [f"rdfs:{key} {Literal(text)} ;" for key, text in prose.items() if text]:
        lines.append(" ".join(stated))
    if tool.takes_more:
        lines.append("# The tool may take other arguments. List those that need no approval.")
    lines += [f"# {line}" for line in suggestions(tool)]
    # With no value at all, cg:onlyArgs would be absent, and any argument would pass.
    lines.append(f"cg:onlyArgs {_names(tool.arguments or ['(no arguments)'])} .")
    return "\n    ".join(lines)


def _guardrail(leak: Leak) -> str:
    recalls = {"untrusted": leak.untrusted, "private": leak.private}
    if leak.untrusted == leak.private:
        recalls = {"reads": leak.private}
    counts = (f'[ cg:count "$.earlier.{name}[*]" ; cg:atLeast 1 ]' for name in recalls)
    lines = [
        "# A session that has read a stranger's text and private data sends nothing alone, at",
        "# any level. The lists are guesses from the tools' hints: take out what does not belong.",
        "# With no session, every call that this guards waits for the owner.\n",
        *(f"ex:{n} a cg:Recall ; cg:calls\n        {_names(c)} ." for n, c in recalls.items()),
        f"ex:No-Leak a cg:Guardrail ; cg:guards\n        {_names(leak.sends)} ;",
        f"    cg:when {', '.join(counts)} ;",
        '    cg:message "This session may have read both a stranger\'s text and private data." .\n',
    ]
    return "\n".join(lines)


def _leaking_case(agent: str, leak: Leak, tools: list[Tool]) -> dict[str, Any]:
    sender = next(tool for tool in tools if tool.name == leak.sends[0])
    codes = ["guardrail"] if sender.read_only else ["guardrail", "level-too-low"]
    calls = [{"capability": name} for name in (leak.untrusted[0], leak.private[0])]
    return _case(agent, sender.name, "escalate", *codes, history={"calls": calls})


def _cases(agent: str, tool: Tool) -> Iterator[dict[str, Any]]:
    if not tool.read_only:
        yield _case(agent, tool.name, "escalate", "level-too-low")
        yield _case(OWNER, tool.name, "allow")
        return
    yield _case(agent, tool.name, "allow")
    args = {_other_than("unexpected", set(tool.arguments)): True}
    yield _case(agent, tool.name, "escalate", "check-failed", args=args)


def _case(agent: str, name: str, expect: str, *codes: str, **more: Any) -> dict[str, Any]:
    case = {"agent": agent, "capability": name, **more, "expect": expect}
    return {**case, "codes": codes} if codes else case


def _iri(tool: Tool) -> str:
    """Different for different names, and with the name itself as its local name."""
    escaped = quote(tool.name, safe="")
    return "tool:" + re.sub(r"^-|[.~]", lambda match: f"%{ord(match[0]):02X}", escaped)


def _names(names: Iterable[str]) -> str:
    return _listed([str(Literal(name)) for name in names])


def _listed(terms: list[str]) -> str:
    # No name holds a NUL, so it can stand for the spaces at which a line must not break.
    text = ", ".join(term.replace(" ", "\0") for term in terms)
    lines = wrap(text, _WIDTH - 10, break_long_words=False, break_on_hyphens=False)
    return "\n        ".join(lines).replace("\0", " ")


def _other_than(name: str, taken: set[str]) -> str:
    return next(each for n in count() if (each := name + "_" * n) not in taken)
