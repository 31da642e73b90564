"""The JSON spec, and the guard in front of the Turtle parser."""

import json
from contextlib import suppress
from decimal import Decimal
from zlib import crc32

import pyoxigraph as ox

from capgate_kg import Gate
from capgate_kg.errors import PolicyError
from capgate_kg.policy.documents import Document, digest_of, prefixes_of, unparsable
from capgate_kg.policy.spec import spec_file_document
from capgate_kg.policy.vocabulary import CG
from tests.fuzz.target import as_bytes, target

_LEVELS = ["public", "user", "supervisor", "admin"]
_SPEC = """{"id":"a","granted_level":"User","granted_resources":["r"],"capabilities":[
{"type":"t","requires":"r","limit":5.5,"limit_unit":"u"},{"type":"v","authorization-level":"admin"}]}"""


@target(
    [_SPEC, '{"ID":"a b","_":1,"capabilities":[{"type":"t","limit":"7","requires":["q"]}]}'],
    [*'"\\[]{},:*<> ', '\\"', "\\u0000", "\\ud800", "\\n", "null", "true", "e99", '"limit":', "%"],
)
def spec(text):
    """A spec is refused cleanly, or its triples say just what it says."""
    try:
        document = spec_file_document("spec.json", as_bytes(text))
    except PolicyError as error:
        assert all(str(problem).isprintable() for problem in error.problems)
        return False
    assert unparsable(document) is None
    agent = json.loads(as_bytes(text), parse_float=Decimal, object_hook=_folded)
    capabilities = agent.get("capabilities", [])
    quads = list(document.parse())

    def said(term):
        return sorted(each.object.value for each in quads if each.predicate.value == CG + term)

    limits = [Decimal(each["limit"]) for each in capabilities if each.get("limit") is not None]
    assert said("covers") == sorted(each["type"] for each in capabilities)
    assert sorted(map(Decimal, said("limit"))) == sorted(limits)
    assert len(said("requires")) == sum(len(_names(each, "requires")) for each in capabilities)
    assert len(said("grantedResource")) == len(_names(agent, "grantedresources"))
    if crc32(document.data) % 32 == 0 or text == _SPEC:  # Validation is too slow for them all.
        with suppress(PolicyError):
            _check_verdicts(Gate.load(document), agent, capabilities)
    return True


@target(["a|t|r|r|5|u|user", 'é "x"|<t> .|a:b|a%3Ab|4.50||Public'], [*'|"\\<>#;.:%* \n', "'" * 3])
def spec_values(text):
    """Most random text is not JSON, so here the JSON is sound and only its values are not."""
    agent, name, needed, held, limit, unit, level, *_ = f"{text}||||||".split("|")
    capability = {"type": name, "requires": needed, "limit": limit, "limit_unit": unit}
    members = {"id": agent, "granted_resources": [held], "granted_level": level}
    return spec(json.dumps({**members, "capabilities": [capability]}))


def _check_verdicts(gate, agent, capabilities):
    for each in capabilities:
        allowed = (
            _rank(each, "authorizationlevel") <= _rank(agent, "grantedlevel")
            and _names(each, "requires") <= _names(agent, "grantedresources")
            and (each.get("limit") is None or Decimal(each["limit"]) >= 5)
        )
        assert bool(gate.authorize(agent["id"], each["type"], 5)) == allowed


def _folded(members):
    written = {key: value for key, value in members.items() if not key.startswith("_")}
    return {key.lower().replace("_", "").replace("-", ""): written[key] for key in written}


def _names(members, key):
    names = members.get(key, [])
    return {names} if isinstance(names, str) else set(names)


def _rank(members, key):
    return _LEVELS.index(members.get(key, "public").strip().lower())


_TERM = "<<( <s> <p> <<( <s> <p> 1 )>> )>>"


@target(
    [
        f'@prefix : <x:> . :a\\# :b "<<", \'\'\'<<\'\'\', <c#\'> . # <<\n:a :b """ {_TERM} """ .',
        f'<a> <b> \'c\', """d\\"""" ; <e> {_TERM} .',
        f"<a> <b> <c> . #\n<a> <b> ( '' \"\" {_TERM} ) .",
    ],
    [*"\"'#<>\\\r\n,.", '"""', "'''", "<<", _TERM, "\\u003c", "\\u0022", "{|", "|}", "~"],
)
def turtle(text):
    """The guard sees a nested term wherever the parser would, and nowhere else."""
    return _check_turtle(text.replace("\n", "\r")) | _check_turtle(text)


def _check_turtle(text):
    document = Document("policy.ttl", as_bytes(text))
    problem, terms, is_valid = unparsable(document), [], False
    digest_of([document])
    with suppress(SyntaxError):
        for quad in document.parse():
            terms += [quad.object] if isinstance(quad.object, ox.Triple) else []
        is_valid = True
    if problem is None:
        # An annotation makes a term too, but never a nested one. Validation refuses it later.
        assert not terms or "{|" in text or "~" in text
        assert not any(isinstance(term.object, ox.Triple) for term in terms)
        if is_valid:
            prefixes_of([document])
    elif "<<" in problem.message:
        assert terms or not is_valid
    return is_valid
