"""The text of a learnt policy, and the proof that it allows what it was learnt from."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple
from uuid import uuid4

from capgate_kg.adapters.drafting.tools import flaw_in
from capgate_kg.adapters.learning import shell, texts
from capgate_kg.adapters.learning.bounds import arguments_in, bounds_of, limit_of
from capgate_kg.adapters.learning.texts import is_writable, listed, literal
from capgate_kg.adapters.learning.traffic import SeenCall
from capgate_kg.decision.budgets import UNSPENT
from capgate_kg.decision.request import Request
from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.policy import Document
from capgate_kg.text import printable

_WIDTH = 100
_PIECE = re.compile(r'cg:\w+ (?:"(?:[^"\\]|\\.)*"|[^ "])+|(?:"(?:[^"\\]|\\.)*"|[^ "])+')
_HEAD = """\
# Learnt from {calls} that went ahead. Read it before you enforce it: it grants whatever was done
# while you watched, mistakes and attacks too, and it has none of your prohibitions.
# A call outside these bounds waits for the {owner}, and a tool that is not here is denied.

@prefix cg:  <https://w3id.org/capgate#> .
@prefix ex:  <urn:capgate:policy:{id}#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .

# The last line declares this import, so a copy that is cut short is refused.
ex:policy owl:imports ex:end-of-policy .

ex:Approver a cg:Human ; cg:name {name} ; cg:grantedLevel cg:Admin ; cg:hasCapability ex:Anything .
ex:Anything a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Admin .
"""
_OF_A_TARGET = {"in_project": True, "is_gate_file": False, "is_gate_code": False}


class Learnt(NamedTuple):
    """`left_out` has the place of each call that the policy does not allow, and why."""

    policy: str
    left_out: list[tuple[str, str]]


class _Names:
    """Distinct IRIs that are plain Turtle, whatever they are made from."""

    def __init__(self) -> None:
        fixed = ("policy", "end-of-policy", "Approver", "Anything")
        self._taken = {*texts.SHARED, *shell.SHARED, *(f"ex:{name}" for name in fixed)}

    def new(self, name: str) -> str:
        stem = "ex:" + (re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] or "unnamed")
        self._taken.add(iri := _other_than(stem, self._taken))
        return iri


def learn(calls: Sequence[SeenCall]) -> Learnt:
    """Raises RequestError if no call can be covered."""
    left_out = {call.place: why for call in calls if (why := _unnameable(call.request))}
    requests = [call.request for call in calls if call.place not in left_out]
    if not requests:
        raise RequestError(f"there is nothing to learn from: {next(iter(left_out.values()))}")
    policy = _policy(requests)
    gate = Gate.load(Document("learnt.ttl", policy.encode()))
    for place, request in calls:
        if place not in left_out and not (decision := gate.decide(request, UNSPENT)):
            left_out[place] = "; ".join(decision.reasons)
    return Learnt(policy, list(left_out.items()))


def _unnameable(request: Request) -> str | None:
    if "*" in request.capability:
        return "its tool has * in its name, which a policy would read as a pattern"
    for name in filter(None, (request.agent, request.acting_for, request.capability)):
        if flaw := flaw_in(name) or (not is_writable(name) and "it is masked"):
            return f"one of its names cannot stand in a policy: {flaw}"
    return None


def _policy(requests: list[Request]) -> str:
    by_tool: dict[tuple[str, str], list[Request]] = defaultdict(list)
    for request in requests:
        by_tool[request.capability, request.agent].append(request)
    names, blocks = _Names(), []
    held: dict[str, dict[str, None]] = defaultdict(dict)
    for (tool, agent), calls in sorted(by_tool.items()):
        iri = names.new(tool)
        blocks.append(_capability(iri, tool, calls))
        # An agent can do no more than the user whom it serves.
        for holder in {agent, *(call.acting_for for call in calls if call.acting_for)}:
            held[holder][iri] = None
    agents = {agent for _, agent in by_tool}
    principals = [
        _wrapped(
            f"{names.new(name)} a cg:{'Agent' if name in agents else 'Human'} ; cg:name "
            f"{literal(name)} ; cg:grantedLevel cg:User ; cg:hasCapability {', '.join(iris)} ."
        )
        for name, iris in sorted(held.items())
    ]
    shared: list[str] = []
    for iri, condition in (shell.SHARED | texts.SHARED).items():
        if iri in _PIECE.findall(" ".join([*blocks, *shared]).replace("cg:satisfies", "")):
            shared.append(f"{iri} {condition} .")
    owner = _other_than("owner", held)
    head = _HEAD.format(calls=_calls(len(requests)), owner=owner, name=literal(owner), id=uuid4())
    last = "# Keep this line last.\nex:end-of-policy a owl:Ontology .\n"
    parts = [head + "\n".join(principals), *blocks, "\n".join(shared), last]
    return "\n\n".join(filter(None, parts))


def _capability(iri: str, tool: str, calls: list[Request]) -> str:
    amount, limit = limit_of(calls)
    arguments = list(arguments_in(calls))
    bounds = [b for seen in arguments if seen.path != amount for b in bounds_of(seen, calls)]
    notes = [f"{_short(b.path)}: {b.evidence}" for b in bounds if b.condition]
    if limit:
        notes.insert(0, "the limit is the largest amount seen")
    if unchecked := [_short(bound.path) for bound in bounds if not bound.condition]:
        notes.append(f"any value of {', '.join(unchecked)}")
    checks = [bound.condition for bound in bounds if bound.condition]
    checks += _hook_checks(calls)
    covers = "" if iri == f"ex:{tool}" else f" cg:covers {literal(tool)} ;"
    # With no value at all, cg:onlyArgs would be absent, and any argument would pass.
    only = listed([seen.name for seen in arguments] or ["(no arguments)"])
    lines = [f"{iri} a cg:Capability ;{covers} cg:authorizationLevel cg:User ; cg:onlyArgs {only}"]
    lines += [limit] if limit else []
    lines += ["cg:check " + " ,\n".join(checks)] if checks else []
    comment = printable("; ".join([_calls(len(calls)), *notes]) + ".")
    turtle = _wrapped(" ;\n".join(lines) + " .")
    return "\n".join([*_filled(comment.split(), "# ", "# "), turtle])


def _hook_checks(calls: list[Request]) -> list[str]:
    """The hook says where a call really works, which its arguments may not show."""
    targets = [(call.facts or {}).get("target") for call in calls]
    known = [target for target in targets if isinstance(target, dict)]
    kept = [key for key, safe in _OF_A_TARGET.items() if all(t.get(key) is safe for t in known)]
    start = '[ cg:value "$.facts.target{}" ; cg:ifAbsent true ; {} ]'.format
    if known and all(map(shell.is_project_file, known)):
        return [start("", "cg:satisfies ex:Project-File")]
    return [start(f".{key}", f"cg:oneOf {literal(_OF_A_TARGET[key])}") for key in kept if known]


def _wrapped(turtle: str) -> str:
    """Breaks lines between terms, and never within a text."""
    wrapped: list[str] = []
    depth = 0
    for line in turtle.split("\n"):
        pieces = _PIECE.findall(line)
        indent = "    " * (depth + bool(wrapped) + line.startswith("["))
        wrapped += _filled(pieces, indent, indent + "    ")
        depth += sum(piece.endswith("[") for piece in pieces) - pieces.count("]")
    return "\n".join(wrapped)


def _filled(pieces: list[str], first: str, others: str) -> Iterator[str]:
    line = first + pieces[0]
    for piece in pieces[1:]:
        if len(line) + len(piece) >= _WIDTH and len(piece) > 1:
            yield line
            line = others + piece
        else:
            line += f" {piece}"
    yield line


def _other_than(name: str, taken: Iterable[str]) -> str:
    numbered = (f"{name}-{n}" if n > 1 else name for n in count(1))
    return next(each for each in numbered if each not in taken)


def _short(path: str) -> str:
    return path.removeprefix("$.args").removeprefix(".").replace("[*]", "")


def _calls(number: int) -> str:
    return f"{number:,} call{'s' * (number != 1)}"
