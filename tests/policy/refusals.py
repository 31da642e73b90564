"""Bad policies, each a small addition to one good policy, with a phrase of its problem."""

GOOD = """
ex:bot a cg:Agent .
ex:Staff a cg:Role .
ex:Names a cg:Set ; cg:member "a" .
ex:Calls a cg:Budget ; cg:maxCalls 1 .
"""
HOUR = '"PT1H"^^xsd:dayTimeDuration'
LENT = "ex:R a cg:Role ; cg:grantableBy ex:Staff ; cg:maxDuration"
CAP = "ex:C a cg:Capability ; cg:authorizationLevel cg:User"
BAN = 'ex:P a cg:Prohibition ; cg:forbids "x"'
BUDGET = "ex:B a cg:Budget ; cg:maxCalls 1"
TRUE = '[ cg:value "$.args.a" ; cg:oneOf 1 ]'
TIME = '"2030-01-01T00:00:00Z"^^xsd:dateTime'
LATER = '"2031-01-01T00:00:00Z"^^xsd:dateTime'
HOUR, DAY = '"PT1H"^^xsd:dayTimeDuration', '"P1D"^^xsd:dayTimeDuration'
LS = 'cg:command "ls"'
RUNS_LS = f'[ cg:value "$.args.c" ; {LS} ]'
FREE = 'ex:F a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*"'
OWL = "<http://www.w3.org/2002/07/owl#"
ENTITY = 'ex:E a cg:Entity ; cg:from "$.args.id" ; cg:class cg:Agent'
RECALL = 'ex:seen a cg:Recall ; cg:calls "get"'
HOLDS_BOTH = "ex:bot cg:hasCapability ex:C, ex:F"


def check(condition):
    return f"{CAP} ; cg:check [ {condition} ]"


def value(tests):
    return check(f'cg:value "$.args.a" ; {tests}')


def count(rest):
    return check(f'cg:count "$.args.a[*]" ; {rest}')


BY_SHAPES = [
    *(
        (f"{node} cg:{statement}", "can have this property")
        for node in (
            "ex:Staff",
            "ex:R a cg:Resource ;",
            "ex:L a cg:Level ; cg:rank 1 ;",
            "ex:Names",
        )
        for statement in (
            *("limit 5", 'unit "x"', f"when {TRUE}", f"validFrom {TIME}", f"validUntil {TIME}"),
            f"window {DAY}",
        )
    ),
    *(
        (f"ex:Names cg:{statement}", "can have this property")
        for statement in (
            *('covers "a"', "authorizationLevel cg:User", "requires ex:R", 'amountFrom "$.args.a"'),
            *('onlyArgs "a"', f"check {TRUE}", "budget ex:Calls", f"hasCapability ex:C . {CAP}"),
            *("hasRole ex:Staff", "grantedLevel cg:User", "grantedResource ex:R", "actsFor ex:bot"),
            *("rank 1", 'forbids "a"', 'guards "a"', "appliesTo ex:bot", "except ex:bot"),
            *("maxCalls 1", "shared true", 'per "$.args.a"', "amountScale 2", 'calls "a"'),
            'keepInLog "$.args.a"',
            *('unitFrom "$.args.a"', "mustActFor true", "class ex:K", "key ex:k"),
            *("approvals 2", "independent true", "grantableBy ex:Staff", f"maxDuration {HOUR}"),
        )
    ),
    ("ex:bot cg:member 1", "only a cg:Set"),
    ('ex:Staff cg:login "a"', "only a cg:Agent or cg:Human"),
    ('ex:bot cg:slackUser "U123"', "only a cg:Human"),
    (
        'ex:Temp a cg:Role ; cg:group "temps" . '
        'ex:NoDrop a cg:Prohibition ; cg:forbids "drop" ; cg:appliesTo ex:Temp',
        "only restricts",
    ),
    ('ex:bot cg:group "a"', "only a cg:Role"),
    ("ex:bot cg:login 7", "text in quotes"),
    ("ex:Staff cg:group 7", "text in quotes"),
    *((f"ex:h a cg:Human ; cg:slackUser {it}", "member ID") for it in ('"@h"', '"U123"@en')),
    ('ex:Names cg:name "n"', "use rdfs:label"),
    (f'{CAP} ; cg:forbids "x"', "a capability cannot have"),
    (f"{BAN} ; cg:check {TRUE}", "a prohibition cannot have"),
    ('ex:G a cg:Guardrail ; cg:guards "x" ; cg:forbids "y"', "a guardrail cannot have"),
    (f"{BUDGET} ; cg:when {TRUE}", "a budget cannot have"),
    ("ex:C a cg:Capability", "exactly one level"),
    (f"{CAP}, cg:Admin", "exactly one level"),
    ("ex:L a cg:Level", "exactly one rank"),
    ("ex:L a cg:Level ; cg:rank 1, 2", "exactly one rank"),
    ('ex:bot cg:name "a", "b"', "only one name"),
    ("ex:bot cg:grantedLevel cg:User, cg:Admin", "only one level"),
    ("ex:a a cg:Human . ex:b a cg:Human . ex:bot cg:actsFor ex:a, ex:b", "only one other"),
    (f"{CAP} ; cg:limit 1,000", "only one limit"),
    (f'{CAP} ; cg:unit "a", "b"', "only one unit"),
    (f'{CAP} ; cg:amountFrom "$.args.a", "$.args.b"', "only one path"),
    (f"{CAP} ; cg:validFrom {TIME}, {LATER}", "only one start"),
    (f"{CAP} ; cg:validUntil {TIME}, {LATER}", "only one end"),
    ('ex:bot cg:grantedLevel "Admin"', "did you mean cg:Admin?"),
    ("ex:C a cg:Capability ; cg:authorizationLevel ex:Boss", "a declared cg:Level"),
    (f"{CAP} . ex:bot cg:hasCapability ex:c", "did you mean ex:C?"),
    ("ex:bot cg:hasRole ex:Staf", "did you mean ex:Staff?"),
    ("ex:bot cg:actsFor ex:Staff", "not declared as a cg:Agent or cg:Human"),
    (f"{BAN} ; cg:appliesTo ex:bott", "did you mean ex:bot?"),
    (f"{BAN} ; cg:except ex:Names", "cg:Human or cg:Role"),
    (f"{CAP} ; cg:budget ex:Call", "did you mean ex:Calls?"),
    (f'{CAP} ; cg:requires "ec2:write"', "a resource is an IRI"),
    ('ex:bot cg:grantedResource "ec2:write"', "a resource is an IRI"),
    ('ex:bot cg:name "bot"@en', "no language tag"),
    (f'{CAP} ; cg:covers " "', "1 to 1024"),
    (f'{CAP} ; cg:covers "{"x" * 1025}"', "1 to 1024"),
    (f"{CAP} ; cg:unit 5", "text in quotes"),
    (f"{CAP} ; cg:onlyArgs 5", "text in quotes"),
    (f'{CAP} ; cg:covers "pay" . {BAN}, ex:C', 'did you mean "pay"?'),
    ("ex:G a cg:Guardrail ; cg:guards 5", "text in quotes"),
    (f"{CAP} ; cg:amountFrom 5", "text in quotes"),
    (f"{BUDGET} ; cg:per ex:customer", "text in quotes"),
    (f"{BAN} ; cg:message ex:why", "text in quotes"),
    (value("cg:host ex:Names"), "takes no set"),
    *(
        (check(f"cg:{selector} 5 ; cg:oneOf 1"), "text in quotes")
        for selector in ("value", "every", "some", "count", "sum")
    ),
    *(
        (value(f"cg:{test} 5"), "text in quotes")
        for test in ("like", "under", "host", "mailDomain", "command", "matches", "during", "zone")
    ),
    (value("cg:oneOf [ cg:from 5 ]"), "text in quotes"),
    *(
        (f"{CAP} ; cg:limit {limit}", "a limit is an integer or decimal")
        for limit in (
            *("-1", "-0.0000000000000000000000001", "5e2", '"500"', "true", "ex:five", "9" * 101),
            *('"NaN"^^xsd:decimal', '"Infinity"^^xsd:decimal', '"INF"^^xsd:double'),
            *('"1_0"^^xsd:integer', '"٥"^^xsd:integer', '"1.5"^^xsd:integer', '" 5"^^xsd:integer'),
            *('"300"^^xsd:byte', '"0"^^xsd:positiveInteger', '"1e3"^^xsd:decimal'),
        )
    ),
    ("ex:L a cg:Level ; cg:rank 1.5", "whole number"),
    ("ex:L a cg:Level ; cg:rank -1", "whole number"),
    ("ex:L a cg:Level ; cg:rank 9223372036854775808", "whole number"),
    ("ex:B a cg:Budget ; cg:maxCalls -1", "whole number"),
    ('ex:bot cg:validFrom "2030-01-01T00:00:00"^^xsd:dateTime', "a zone"),
    *(
        (f"ex:bot cg:validUntil {time}", "a type and a zone")
        for time in (
            *('"2030-01-01T00:00:00Z"', '"2030-01-01"^^xsd:dateTime', '"2030-01-01Z"^^xsd:date'),
            *('"2030-02-30T00:00:00Z"^^xsd:dateTime', '"2030-01-01 00:00:00Z"^^xsd:dateTime'),
        )
    ),
    (f'{BUDGET} ; cg:window "P1M"^^xsd:duration', "a duration is"),
    (f'{BUDGET} ; cg:window "-PT1H"^^xsd:dayTimeDuration', "a duration is"),
    (value('cg:maxAge "PT1H"'), "a duration is"),
    (f'{BUDGET} ; cg:shared "yes"^^xsd:boolean', "true or false"),
    (value('cg:oneOf 1 ; cg:ifAbsent "true"'), "true or false"),
    ("ex:P a cg:Prohibition", "a name to forbid"),
    ("ex:G a cg:Guardrail", "a name to guard"),
    ("ex:B a cg:Budget", "cg:limit, cg:maxCalls or both"),
    (f"{BUDGET}, 2", "only one number of calls"),
    (f"{BUDGET} ; cg:window {HOUR}, {DAY}", "only one window"),
    (f"{BUDGET} ; cg:shared true, false", "either shared or not"),
    (f'{BUDGET} ; cg:per "$.args.a", "$.args.b"', "only one path"),
    (f"{BAN} ; cg:when ex:Missing", "a condition needs one of"),
    (f"{CAP} ; cg:check true", "a condition needs one of"),
    ("ex:K a cg:Condition", "a condition needs one of"),
    *((check(f"cg:{each} []"), "a condition needs one of") for each in ("allOf", "anyOf", "not")),
    *(
        (check(f"cg:{each} {TRUE} ; cg:oneOf 1"), f"beside cg:{each}")
        for each in ("allOf", "anyOf", "not")
    ),
    (check(f"cg:not {TRUE}, {TRUE}"), "takes one condition"),
    (value("cg:oneOf 1 ; cg:where [ cg:oneOf 1 ]"), "cannot stand here"),
    *(
        (check(f'cg:{each} "$.args.a[*]" ; cg:oneOf 1 ; cg:limit 1'), "cannot stand")
        for each in ("every", "some", "count", "sum")
    ),
    (count('cg:like "a"'), "go in cg:where"),
    (check('cg:value "$.args.a", "$.args.b" ; cg:oneOf 1'), "only one path"),
    (check('cg:value "$.args.a"'), "at least one test"),
    *(
        (check(f'cg:{each} "$.args.a[*]"{rest}'), phrase)
        for each in ("every", "some", "count", "sum")
        for rest, phrase in (
            ("", "at least one test"),
            (', "$.args.b[*]" ; cg:oneOf 1', "one path"),
        )
    ),
    (count("cg:atMost 1 ; cg:where []"), "at least one test"),
    (count(f"cg:atMost 1 ; cg:where {TRUE}"), "holds only tests"),
    (count("cg:atMost 1 ; cg:where [ cg:oneOf 1 ], [ cg:oneOf 2 ]"), "only one cg:where"),
    (value("cg:oneOf 1 ; cg:ifAbsent true, false"), "only one result"),
    (value(f"cg:maxAge {HOUR}, {DAY}"), "only one age"),
    (value('cg:oneOf [ cg:from "$.facts.a" ; cg:ifAbsent true ]'), "beside cg:from"),
    (value("cg:oneOf [ cg:own ex:team ; cg:ifAbsent true ]"), "beside cg:from"),
    (value('cg:oneOf [ cg:from "$.facts.a", "$.facts.b" ]'), "exactly one cg:from"),
    (value("cg:oneOf [ cg:own ex:a, ex:b ]"), "exactly one cg:from"),
    ("ex:O a cg:Operand", "exactly one cg:from"),
    (value('cg:oneOf [ cg:own "team" ]'), "the IRI of a property"),
    (value("cg:oneOf [ cg:own ex:a ; cg:about cg:Caller ]"), "always reads the principal"),
    *(
        (check(f'cg:{one} "$.args.a" ; cg:{other} "$.args.a" ; cg:oneOf 1'), "only one selector")
        for one, other in (("value", "every"), ("value", "some"), ("every", "some"))
    ),
    (count("cg:atMost 1 ; cg:where [ cg:oneOf 1 ; cg:limit 1 ]"), "cannot stand here"),
    (value("cg:satisfies [ cg:oneOf 1 ]"), "a condition needs one of"),
    (value("cg:oneOf 1 ; cg:about cg:Caller, cg:Requester"), "only one focus"),
    (value('cg:oneOf 1 ; cg:about "bot"'), "without quotes"),
    (value('cg:is "bot"'), "without quotes"),
    (value('cg:during "Mon" ; cg:zone "UTC", "CET"'), "only one zone"),
    (value('cg:like "a" ; cg:ignoreCase true, false'), "either ignored or not"),
    (value('cg:like "a" ; cg:ignoreCase "true"'), "true or false"),
    *((f"{CAP} ; cg:approvals {n}", "from 2 to 100") for n in ("1", "101", "2.5", '"2"')),
    (f"{CAP} ; cg:approvals 2, 3", "only one number of approvals"),
    (f'{CAP} ; cg:independent "true"', "true or false"),
    (f"{CAP} ; cg:independent true, false", "either is independent"),
    (
        f"ex:R a cg:Role ; cg:grantableBy ex:bot ; cg:maxDuration {HOUR}",
        "not declared as a cg:Role",
    ),
    (f'{LENT} "4h"', "a duration is in days"),
    (f'{LENT} {HOUR}, "PT2H"^^xsd:dayTimeDuration', "only one duration"),
    ('ex:bot cg:mustActFor "true"', "true or false"),
    ("ex:bot cg:mustActFor true, false", "either must act"),
    ("ex:ann a cg:Human ; cg:mustActFor true", "only a cg:Agent"),
    *((f"{CAP} ; cg:amountScale {n}", "above 0") for n in ("0", "0.0", "-1", '"1"', "1e-2")),
    (f"{CAP} ; cg:amountScale 0,01", "only one scale"),
    (f'{CAP} ; cg:unitFrom "$.args.a", "$.args.b"', "only one path"),
    (f"{CAP} ; cg:unitFrom ex:unit", "text in quotes"),
    (f"{CAP} ; cg:keepInLog ex:order", "text in quotes"),
    (f"{ENTITY} ; cg:limit 1", "an entity cannot have"),
    ("ex:E a cg:Entity ; cg:class cg:Agent", "needs a path"),
    ("ex:E a cg:Entity ; cg:class cg:Agent ; cg:from cg:name", "needs a path"),
    ('ex:E a cg:Entity ; cg:from "$.args.id"', "exactly one class"),
    (f"{ENTITY}, cg:Human", "exactly one class"),
    (f"{ENTITY} ; cg:key cg:name, rdfs:label", "only one key"),
    (f'{ENTITY} ; cg:key "id"', "IRI of a class or property"),
    ('ex:E a cg:Entity ; cg:from "$.args.id" ; cg:class "K"', "IRI of a class or property"),
    (f"{RECALL} ; cg:check {TRUE}", "a recall cannot have"),
    ("ex:seen a cg:Recall", "needs the name of a call"),
    (f"{RECALL}, 5", "text in quotes"),
]

BY_CHECKS = [
    ("ex:R a cg:Role ; cg:grantableBy ex:Staff", "needs cg:maxDuration"),
    (f"ex:R a cg:Role ; cg:maxDuration {HOUR}", "needs cg:grantableBy"),
    (f'{LENT} "PT0S"^^xsd:dayTimeDuration', "for no time"),
    (f"{CAP} ; cg:limt 5", "did you mean cg:limit?"),
    (f"{BAN} ; cg:wen {TRUE}", "did you mean cg:when?"),
    ("ex:P a cg:Prohibiton", "did you mean cg:Prohibition?"),
    ("ex:bot cg:grantedLevel cg:Supervsor", "did you mean cg:Supervisor?"),
    ("ex:note rdfs:seeAlso cg:Nothing", "no such term"),
    ("ex:x a cg:Principal", "cg:Agent or cg:Human"),
    ("ex:x a cg:limit", "not a class"),
    ("ex:bot cg:Role ex:Staff", "not a property"),
    ("cg:Public cg:rank 99", "cannot change cg: terms"),
    ("cg:Agent rdfs:subClassOf cg:Human", "cannot change cg: terms"),
    ("cg:Root a cg:Level ; cg:rank 99", "no such term"),
    *(
        (f'ex:P a <{wrong}Prohibition> ; <{wrong}forbids> "x"', "nearly that of cg:")
        for wrong in (
            *("http://w3id.org/capgate#", "https://w3id.org/capgate/", "https://w3id.org/capgate"),
            *("https://w3id.org/CapGate#", "https://w3id.org/capgat#", "https://w3.org/capgate#"),
        )
    ),
    ('ex:P a ex:Prohibition ; ex:forbids "x"', "did you mean cg:forbids?"),
    (f"ex:bot ex:validUntil {TIME}", "did you mean cg:validUntil?"),
    ("ex:bot ex:acts_for ex:dana", "did you mean cg:actsFor?"),
    ('ex:Names rdfs:member "b"', "did you mean cg:member?"),
    (f"{CAP} ; <http://purl.org/dc/terms/requires> ex:Bank", "did you mean cg:requires?"),
    (f"{CAP} ; ex:maxAmount 5", "only cg: properties and annotations"),
    (f"{BAN} ; ex:unless 5", "only cg: properties and annotations"),
    (f"{BUDGET} ; ex:reset 5", "only cg: properties and annotations"),
    (value("cg:oneOf 1 ; ex:regex 5"), "only cg: properties and annotations"),
    (count("cg:atMost 1 ; cg:where [ cg:oneOf 1 ; ex:regex 5 ]"), "only cg: properties"),
    ('ex:P cg:forbids "x"', "add a cg:Prohibition"),
    ('ex:stray cg:name "x"', "no cg: type"),
    ("ex:stray cg:atMost 1", "needs a selector"),
    ("ex:bot a cg:Human", "only one cg: type"),
    ("ex:A rdfs:subClassOf ex:B . ex:B rdfs:subClassOf cg:Set . ex:x a ex:A", "add a cg:Set"),
    ("ex:ends rdfs:subPropertyOf cg:validUntil . ex:bot ex:ends 1", "nothing is inferred"),
    (f"cg:validUntil {OWL}equivalentProperty> ex:ends . ex:bot ex:ends 1", "nothing is inferred"),
    (f"cg:Prohibition {OWL}sameAs> ex:Ban . ex:P a ex:Ban", "add a cg:Prohibition"),
    ("cg:Admin ex:rank 5", "did you mean cg:rank?"),
    ("cg:Admin a cg:Role", "cannot change cg: terms"),
    ("ex:x a <cg:Agent>", "nearly that of cg:"),
    ("ex:x a <https://w3id.org/capgate/ontology/v1#Agent>", "nearly that of cg:"),
    ('ex:bot ex:name "helper"', "did you mean cg:name?"),
    ("ex:bot cg:atMost 5", "put it in a condition"),
    ('ex:bot cg:value "$.args.a" ; cg:oneOf 1', "put it in a condition"),
    ('ex:Names cg:from "$.args.a"', "put it in a condition"),
    (f'{CAP} ; cg:message "why"', "goes on a prohibition"),
    (value('cg:noneOf "ex:Names"'), "text and not the set"),
    (value("cg:noneOf 1,000"), "write 1000"),
    ("ex:Names cg:member 5,000", "write 1000"),
    (f'{FREE} . ex:P a cg:Prohibition ; cg:forbids "ex:F"', "a capability's IRI"),
    ("<urn:capgate:unnamed:1> a cg:Role", "kept for blank nodes"),
    ("<https://example.org/other/bot> a cg:Human", 'the name "bot" already belongs'),
    ('ex:twin a cg:Agent ; cg:name "bot"', 'the name "bot" already belongs'),
    ("[] a cg:Agent", "no default name"),
    ("<https://example.org/agents/> a cg:Agent", "does not end in a name"),
    ("[] a cg:Capability ; cg:authorizationLevel cg:User", "no default name"),
    ("ex:%2A a cg:Capability ; cg:authorizationLevel cg:User", "would act as a pattern"),
    ("ex:Staff cg:hasRole ex:R . ex:R a cg:Role ; cg:hasRole ex:Staff", "cycle of roles"),
    ("ex:bot cg:actsFor ex:bot", "cycle of delegation"),
    (f"{CAP} ; cg:check ex:K . ex:K cg:not [ cg:anyOf ex:K ]", "cycle of conditions"),
    (f"{CAP} ; cg:check {'[ cg:not ' * 64}{TRUE}{' ]' * 64}", "at most 64 deep"),
    (
        f"{CAP} ; cg:check ex:K0 . ex:K14 cg:not {TRUE}"
        + "".join(f". ex:K{n} cg:allOf ex:K{n + 1}, [ cg:not ex:K{n + 1} ] " for n in range(14)),
        "at most 10,000 conditions",
    ),
    (TRUE, "no rule uses this"),
    (check(f"cg:allOf ( {TRUE} {TRUE} )"), "commas between the values"),
    (value("cg:oneOf ()"), "commas between the values"),
    (check('cg:value "args.a" ; cg:oneOf 1'), '"args.a"'),
    (check('cg:value "$.args.a[*]" ; cg:oneOf 1'), "needs cg:every or cg:some"),
    (check('cg:every "$.args.a" ; cg:oneOf 1'), "needs [*]"),
    (f'{BUDGET} ; cg:per "$.args.a[*]"', "no [*]"),
    (f'{CAP} ; cg:amountFrom "$..amount"', "cg:amountFrom"),
    (value('cg:host "https://example.org/"'), "cg:host"),
    (value('cg:mailDomain "a@example.org"'), "cg:mailDomain"),
    (value('cg:under "relative"'), "cg:under"),
    (value('cg:command "ls | sh"'), "cg:command"),
    (f"{CAP} ; cg:requires []", "an IRI of your own"),
    (f"{CAP} ; cg:requires cg:Admin", "an IRI of your own"),
    (value("cg:noneOf ex:Nams"), "did you mean ex:Names?"),
    *(
        (value(f"cg:{test} {number}"), "if floating point would round it")
        for test in ("noneOf", "atMost")
        for number in (
            *('"NaN"^^xsd:double', "1e999", "9007199254740993e0", "0.10000000000000001e0"),
            *('"16777217"^^xsd:float', '"1e39"^^xsd:float'),
        )
    ),
    ("ex:Names cg:member 9007199254740993e0", "if floating point would round it"),
    (value('cg:atMost "many"'), "only a number"),
    (count("cg:oneOf true"), "only a number"),
    (value("cg:atMost ex:Names"), "only a set of numbers"),
    (value("cg:atMost ex:None") + " . ex:None a cg:Set", "only a set of numbers"),
    (value("cg:atLeast 1,000"), "write 1000"),
    ("ex:Names cg:member ex:acme", "must be text"),
    (value("cg:noneOf [ cg:own ex:team ]") + " . ex:bot ex:team 1e999", "reads it with cg:own"),
    ("<Daily> a cg:Budget ; cg:maxCalls 1", "absolute IRI"),
    (f"{CAP} ; cg:budget [ a cg:Budget ; cg:maxCalls 1 ]", "absolute IRI"),
    (f'{BUDGET} ; cg:window "PT0S"^^xsd:dayTimeDuration', "no length"),
    (f'{CAP} ; cg:unit "EUR" ; cg:budget ex:B . {BUDGET} ; cg:limit 1 ; cg:unit "USD"', "same cg:"),
    (f'{CAP} ; cg:budget ex:B . {BUDGET} ; cg:limit 1 ; cg:unit "USD"', "has no unit"),
    (f"{CAP} ; cg:limit 5 . {FREE} . {HOLDS_BOTH}", "cg:limit would do nothing"),
    (f"{CAP} ; cg:check {TRUE} . {FREE} . {HOLDS_BOTH}", "cg:check would do nothing"),
    (f"{CAP} ; cg:budget ex:Calls . {FREE} . {HOLDS_BOTH}", "cg:budget would do nothing"),
    *(
        (f'{CAP} ; cg:covers "pay" . {BAN}, "{name}"', 'did you mean "pay"?')
        for name in ("C", "ex:C", "https://example.org/test#C")
    ),
    (f'{CAP} ; cg:covers "pay" . ex:G a cg:Guardrail ; cg:guards "c"', 'did you mean "pay"?'),
    (f"{BAN} ; cg:when {RUNS_LS}", "blocklist"),
    (f'ex:G a cg:Guardrail ; cg:guards "x" ; cg:when [ cg:anyOf {RUNS_LS} ]', "blocklist"),
    (check(f"cg:not {RUNS_LS}"), "blocklist"),
    (count(f"cg:where [ {LS} ] ; cg:atMost 0"), "blocklist"),
    (count(f"cg:where [ {LS} ] ; cg:oneOf 0"), "blocklist"),
    (f'{BAN} ; cg:when [ cg:count "$.args.c[*]" ; cg:where [ {LS} ] ; cg:atLeast 1 ]', "blocklist"),
]
