"""What loading refuses of entities, graph paths, recalls and times, and their honest neighbours."""

import pytest

from capgate_kg import Gate
from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document
from tests.policy.refusals import BAN, BUDGET, CAP, ENTITY, RECALL, TIME, TRUE, check, value
from tests.support import PREFIXES

HEAD = f"""{PREFIXES}
@prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
ex:bot a cg:Agent .
ex:It a cg:Entity ; cg:from "$.args.service" ; cg:class ex:Service ; cg:key ex:id .
ex:Item a cg:Entity ; cg:from "@" ; cg:class ex:Service .
"""
DATA = f"""{PREFIXES}
ex:fx a ex:Service ; ex:id "fx" ; ex:tier 1 ; ex:env "prod" ; ex:ownedBy ex:payments ;
    ex:label ex:Personal .
"""
ANY = '[ cg:count "$.earlier.seen[*]" ; cg:atLeast 1 ]'
RUNS = '[ cg:value "@.args.command" ; cg:command "curl" ]'
MINE = "cg:is cg:Caller"


def on(path, tests=MINE):
    return check(f"cg:about ex:It ; cg:every {path} ; {tests}")


def ban(*conditions):
    return f"{BAN} ; cg:when " + ", ".join(f"[ {each} ]" for each in conditions)


def each(inner):
    return f'cg:some "$.args.all[*]" ; cg:satisfies [ {inner} ]'


def nested(depth):
    return check(
        'cg:value "$.args.a" ; '
        + 'cg:satisfies [ cg:value "@" ; ' * depth
        + "cg:oneOf 1"
        + " ]" * depth
    )


DOUBLING = " . ".join(
    f'ex:{side}{n} cg:value "@" ; cg:satisfies ex:a{n + 1}, ex:b{n + 1}'
    for n in range(20)
    for side in "ab"
)
REFUSED = [
    ('ex:E a cg:Entity ; cg:from "$.args.a[*]" ; cg:class ex:Service', "named by one value"),
    (f"{ENTITY} ; cg:key ex:ids", "did you mean ex:id?"),
    (f"{ENTITY} ; cg:key ex:It", "an entity, not a property"),
    (f"{ENTITY} ; cg:key []", "needs an IRI"),
    (f"{ENTITY} ; ex:optional true", "only cg: properties"),
    (ENTITY.replace("cg:Agent", "ex:Servce"), "did you mean ex:Service?"),
    (ENTITY.replace("cg:Agent", "ex:It"), "an entity, not a class"),
    ("ex:fx a ex:It", "no class"),
    (value("cg:oneOf ex:It"), "no operand"),
    (f"{CAP} ; cg:limit ex:It", "no operand"),
    (value("cg:oneOf [ cg:own ex:It ]"), "an entity, not a property"),
    (check(f"cg:about ex:Itt ; cg:every ex:ownedBy ; {MINE}"), "did you mean ex:It?"),
    (check(f"cg:about ex:Service ; cg:every ex:ownedBy ; {MINE}"), "the class, not a node"),
    (check(f"cg:about [] ; cg:every ex:ownedBy ; {MINE}"), "must be an entity"),
    (on("ex:ownedBy", "cg:is ex:S") + " . ex:S a cg:Set", "must be an entity"),
    (on("ex:ownedBy", "cg:is ( ex:fx )"), "a list ( ) is not read"),
    (on("ex:ownedby"), "did you mean ex:ownedBy?"),
    (on("( ex:ownedBy [ sh:inversePath ex:nothing ] )"), "neither uses nor declares"),
    (on("ex:owns") + " . ex:owns owl:inverseOf ex:ownedBy", "neither uses nor declares"),
    (on("ex:It"), "an entity, not a property"),
    (on("[ sh:inversPath ex:ownedBy ]"), "did you mean sh:inversePath"),
    (on("[ sh:oneOrMore ex:ownedBy ]"), "did you mean sh:oneOrMorePath"),
    (on("[ ex:inversePath ex:ownedBy ]"), "did you mean sh:inversePath"),
    (on("ex:up") + " . ex:up sh:inversepath ex:ownedBy", "did you mean sh:inversePath"),
    (on("ex:up") + " . ex:up sh:sequencePath ( ex:ownedBy ex:id )", "a graph path"),
    (on("ex:up") + " . ex:up sh:inversePath ex:up", "128 deep"),
    (on("[ sh:path ex:ownedBy ]"), "without sh:path"),
    (on("[ sh:inversePath ex:ownedBy ; sh:class ex:Service ]"), "cannot have this property"),
    (on("[ sh:inversePath ex:ownedBy, ex:id ]"), "a graph path is"),
    (on("[ sh:alternativePath ex:ownedBy ]"), "needs a list"),
    (on("()"), "cannot be empty"),
    (on('( ex:ownedBy "id" )'), "a graph path is"),
    (check("cg:about ex:It ; cg:sum ex:tier ; cg:atMost 1"), "no true sum"),
    (check(f"cg:every ex:ownedBy ; {MINE}"), "there is none here"),
    (check('cg:value "@" ; cg:oneOf 1'), "there is none here"),
    (value("cg:oneOf [ cg:from ex:tier ]"), "there is none here"),
    (f"{CAP} ; cg:limit [ cg:from ex:tier ]", "there is none here"),
    (check(each(f"cg:every ex:ownedBy ; {MINE}")), "never a node"),
    (f"{RECALL} ; cg:when [ cg:every ex:ownedBy ; {MINE} ]", "never a node"),
    (check('cg:about ex:It ; cg:value "@.tier" ; cg:oneOf 1'), "has no fields"),
    ('ex:K cg:value "$.args.a" ; cg:satisfies ex:K', "cycle of conditions"),
    ('ex:K cg:count "$.args.a[*]" ; cg:atMost 1 ; cg:where [ cg:satisfies ex:K ]', "a cycle"),
    (nested(64), "at most 64 deep"),
    (f"{value('cg:satisfies ex:a0')} . {DOUBLING}", "at most 10,000 conditions"),
    (f'{RECALL} . ex:other a cg:Recall ; cg:calls "a" ; cg:name "seen"', "already belongs"),
    ('[] a cg:Recall ; cg:calls "a"', "no default name"),
    (f'{RECALL} ; ex:name "a"', "did you mean cg:name?"),
    (f"{RECALL} ; cg:when {ANY}", "cannot read $.earlier"),
    (f'{RECALL} ; cg:when [ cg:value "@.reslt" ; cg:oneOf 1 ]', "fields of a call"),
    (
        f"{RECALL} . "
        + ban('cg:some "$.earlier.seen[*]" ; cg:satisfies [ cg:value "@.name" ; cg:oneOf 1 ]'),
        "fields of a call",
    ),
    (f"{RECALL} . {BAN} ; cg:when {ANY.replace('seen', 'sean')}", "seen"),
    (f'{CAP} ; cg:amountFrom "$.earlier.paid[-1].result"', "no recall has this name"),
    (f'{CAP} ; cg:covers "get_order" . {RECALL}, "get-order"', 'did you mean "get_order"?'),
    (f'{RECALL}, "Bash(curl:*)"', "letter for letter"),
    (check(f"cg:not {TRUE} ; cg:ifAbsent true"), "on a combinator"),
    (value('cg:host "a.org" ; cg:ignoreCase true'), "needs cg:oneOf or"),
    (value('cg:oneOf 1 ; cg:zone "UTC"'), "needs cg:maxAge or"),
    (value('cg:during "Mon"'), "needs cg:zone"),
    (value('cg:during "Mon 9-17" ; cg:zone "UTC"'), "not a weekly span"),
    (value('cg:during "Mon" ; cg:zone "Europe/Berln"'), "Europe/Berlin"),
    (value('cg:matches "(?=a)"'), "not an RE2 pattern"),
    (value('cg:before "2030-01-01"^^xsd:date'), "add a zone"),
    (value('cg:after "2030-01-01T09:00:00"'), "add a zone"),
    (value('cg:after "2030-03-31T02:30:00" ; cg:zone "Europe/Berlin"'), "clocks change"),
    (value('cg:after "soon"'), "write a time as"),
    (value("cg:after 2030"), "write a time as"),
    (value("cg:mentionedIn 5"), "only text"),
    (f"{CAP} ; cg:amountScale 0.01", "needs cg:amountFrom"),
    (f'{CAP} ; cg:unitFrom "$.args.u"', "needs cg:unit"),
    (f'{CAP} ; cg:unit "x" ; cg:unitFrom "$.args.u[*]"', "names one value"),
    *((f'{CAP} ; cg:amountFrom "{p}"', "must start with") for p in ("@", "$.now", "$.session.id")),
    *((f'{BUDGET} ; cg:per "{path}"', "must start with") for path in ("@.a", "$.now")),
    # Rules that would stop nothing.
    (ban('cg:value "$.now" ; cg:before "2030-01-01Z" ; cg:after "2031-01-01Z"'), "no value can"),
    (ban(each('cg:value "@" ; cg:command "rm"')), "too many spellings"),
    (f"{RECALL} ; cg:when {RUNS} . {BAN} ; cg:when {ANY}", "too many spellings"),
    (f"{RECALL} ; cg:when {RUNS} . {CAP} ; cg:check [ cg:not {ANY} ]", "too many spellings"),
    (
        f"{RECALL} ; cg:when {RUNS} . "
        + check('cg:every "$.earlier.seen[*].status" ; cg:oneOf "failed"'),
        "too many spellings",
    ),
    (ban(each('cg:value "@.path" ; cg:like "~/.ssh/*"')), "not expanded"),
    (
        f'{RECALL} ; cg:when [ cg:value "@.args.file_path" ; cg:like ".env" ] . '
        f"{BAN} ; cg:when {ANY}",
        "this is relative",
    ),
    (ban('cg:about ex:It ; cg:value ex:env ; cg:oneOf "prod-*"'), "no wildcard"),
    (
        ban('cg:value "$.args.a" ; cg:oneOf "prod"')
        + " . "
        + value('cg:oneOf "prod", "dev" ; cg:ignoreCase true')
        + ' ; cg:covers "x"',
        "in any case",
    ),
    (ban("cg:about ex:It ; cg:some ex:label ; cg:is ex:Persnal"), "did you mean ex:Personal?"),
    (ban("cg:about ex:It ; cg:some ex:label ; cg:is ex:Zzz"), "never mentions"),
    (check("cg:not [ cg:about ex:It ; cg:some ex:label ; cg:is ex:Persnal ]"), "never mentions"),
    (
        ban(
            "cg:about ex:It ; cg:value ex:tier ; cg:atMost 1",
            "cg:about ex:It ; cg:value ex:tier ; cg:atLeast 2",
        ),
        "no value can pass",
    ),
    (ban('cg:value "$.args.a" ; cg:oneOf "A" ; cg:noneOf "a" ; cg:ignoreCase true'), "no value"),
    (ban(each('cg:value "@" ; cg:oneOf 1 ], [ cg:value "@" ; cg:oneOf 2')), "no value can pass"),
    (
        f'{RECALL} ; cg:when [ cg:value "@.status" ; cg:oneOf "failed" ], '
        '[ cg:value "@.status" ; cg:oneOf "running" ]',
        "no value can pass",
    ),
    (
        ban(f"cg:about ex:It ; cg:ifAbsent false ; cg:some ex:ownedBy ; {MINE}")
        + f' . {CAP} ; cg:covers "x" ; cg:onlyArgs "Service"',
        "cg:ifAbsent would let it through",
    ),
    (ban('cg:value "$.args.a" ; cg:oneOf [ cg:own ex:env ]'), "miss the values in the data"),
]
ACCEPTED = [
    nested(63),
    ban('cg:value "$.now" ; cg:after "2030-01-01Z" ; cg:before "2031-01-01Z"'),
    on("ex:up") + ' . ex:up sh:oneOrMorePath ex:ownedBy ; rdfs:label "up"',
    on("ex:later") + " . ex:later a owl:ObjectProperty",
    on("( [ sh:zeroOrOnePath ex:ownedBy ] [ sh:inversePath cg:hasRole ] )"),
    on(
        "ex:tier", 'cg:satisfies [ cg:value "@" ; cg:atLeast [ cg:about ex:fx ; cg:from ex:tier ] ]'
    ),
    check(each(f"cg:about ex:Item ; cg:every ex:ownedBy ; {MINE}")),
    check(f"cg:about ex:It ; cg:not {TRUE} ; cg:ifAbsent true"),
    check("cg:not [ cg:about ex:It ; cg:some ex:label ; cg:is ex:Everybody ]"),
    f"{CAP} ; cg:limit [ cg:about cg:Requester ; cg:from ex:tier ]",
    f'{CAP} ; cg:amountFrom "$.args.a" ; cg:amountScale 0.01',
    f'{CAP} ; cg:unit "x" ; cg:unitFrom "$.args.u"',
    f'{BUDGET} ; cg:per "$.session.id"',
    value(f'cg:before "2031-01-01"^^xsd:date ; cg:after {TIME} ; cg:zone "UTC"'),
    value("cg:before [ cg:own ex:ends ]") + f" . ex:bot ex:ends {TIME}",
    f"{RECALL} ; cg:when {RUNS} . {CAP} ; cg:check {ANY}",
    f"{RECALL} ; cg:when [ cg:not {RUNS} ] . {BAN} ; cg:when {ANY}",
    check(each('cg:value "@" ; cg:command "ls"')),
    ban("cg:about ex:It ; cg:some ex:label ; cg:is ex:Personal, cg:Requester"),
    ban(
        "cg:about ex:It ; cg:value ex:tier ; cg:atMost 1",
        "cg:about cg:Caller ; cg:value ex:tier ; cg:atLeast 2",
    ),
    ban(
        "cg:about ex:It ; cg:allOf [ cg:value ex:tier ; cg:oneOf 1 ]",
        "cg:about ex:fx ; cg:allOf [ cg:value ex:tier ; cg:oneOf 2 ]",
    ),
    ban(each('cg:value "@" ; cg:oneOf 1'), each('cg:value "@" ; cg:oneOf 2')),
    ban('cg:value "$.args.a" ; cg:oneOf "A" ; cg:like "a*" ; cg:ignoreCase true'),
    ban(
        'cg:value "$.args.a" ; cg:oneOf "A" ; cg:ignoreCase true',
        'cg:value "$.args.a" ; cg:noneOf "A"',
    ),
    ban('cg:value "$.args.a" ; cg:oneOf "Prod" ; cg:ignoreCase true')
    + " . "
    + value('cg:oneOf "prod", "dev"')
    + ' ; cg:covers "x"',
    ban('cg:some "$.facts.target.folded[*]" ; cg:like "*/Makefile" ; cg:ignoreCase true'),
]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    data = tmp_path_factory.mktemp("graph") / "data.ttl"
    data.write_text(DATA, encoding="utf-8")
    return lambda text: Gate.load(Document("policy.ttl", f"{HEAD}{text} .".encode()), data=data)


@pytest.mark.parametrize(("addition", "phrase"), REFUSED, ids=lambda text: str(text)[-40:])
def test_refused_at_its_line(load, addition, phrase):
    with pytest.raises(PolicyError) as raised:
        load(addition)
    matching = [each for each in raised.value.problems if phrase in str(each)]
    assert matching, raised.value
    assert matching[0].file == "policy.ttl" and matching[0].node
    assert matching[0].line == HEAD.count("\n") + 1


@pytest.mark.parametrize("addition", ACCEPTED, ids=lambda text: text[-40:])
def test_accepted(load, addition):
    assert load(addition).authorize("bot", "unheard-of").verdict == "deny"


def test_an_entity_that_reads_the_focus_is_refused_where_there_is_none(load):
    with pytest.raises(PolicyError, match=r"ex:Item.*there is none here"):
        load(check(f"cg:about ex:Item ; cg:every ex:ownedBy ; {MINE}"))


def many_models(count):
    """In each, a viewer may read unless blocked. Both sides share one named path."""
    return " .\n".join(
        f"""ex:Doc{n} a cg:Entity ; cg:from "$.args.id" ; cg:class ex:Service ; cg:key ex:id .
        ex:viewers{n} sh:alternativePath ( ex:ownedBy ( [ sh:zeroOrMorePath ex:label ] ex:v{n} ) ) .
        ex:v{n} a owl:ObjectProperty . ex:fx ex:v{n} ex:bot . ex:bot cg:hasCapability ex:read{n} .
        ex:sees{n} cg:some ex:viewers{n} ; cg:is cg:Caller .
        ex:read{n} a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:when [ cg:about ex:Doc{n} ;
            cg:allOf ex:sees{n}, [ cg:not [ cg:some ex:label ; cg:satisfies ex:sees{n} ] ] ]"""
        for n in range(count)
    )


def test_hundreds_of_models_load_as_one_policy(load):
    assert load(many_models(200)).authorize("bot", "read121", args={"id": "fx"}).verdict == "allow"
