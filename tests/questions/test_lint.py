"""Each warning, and the nearest policy that does not earn it."""

import pytest

from capgate_kg import Gate
from tests.questions.gates import gate_of
from tests.support import DATA, data_of

CLEAN = """
ex:boss a cg:Human ; cg:grantedLevel cg:Admin ; cg:hasCapability ex:Any .
ex:bot a cg:Agent ; cg:hasRole ex:Clerk, ex:Other .
ex:Clerk a cg:Role ; cg:hasCapability ex:Pay .
ex:Other a cg:Role .
ex:Any a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Admin .
ex:Pay a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ; cg:limit 5 .
"""


def like(key, pattern):
    return f'ex:Pay cg:check [ cg:value "$.args.{key}" ; cg:like "{pattern}" ] .'


def unlike(key, pattern):
    when = f'[ cg:value "$.args.{key}" ; cg:like "{pattern}" ]'
    return f'ex:No a cg:Prohibition ; cg:forbids "pay" ; cg:when {when} .'


ALLOW_LIST = 'ex:Pay cg:check [ cg:value "$.args.command" ; cg:command "ls" ] .'


@pytest.mark.parametrize(
    ("addition", "codes"),
    [
        ("", []),
        ("ex:Other cg:hasCapability ex:Any .", []),
        ("ex:Other cg:hasCapability ex:Any ; cg:grantedLevel cg:Admin .", ["void-bound"]),
        ("ex:Any cg:limit 5 .", ["no-approver"]),
        ("ex:Any cg:limit 6 .", []),
        ("ex:Any cg:requires ex:Vault .", ["no-approver"]),
        ('ex:No a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:boss .', ["no-approver"]),
        (like("x", "/srv/*"), ["weak-pattern"]),
        (like("x", "https://example.org*"), ["weak-pattern"]),
        (like("shellCommand", "git *"), ["weak-pattern"]),
        (like("x", "*@example.org"), ["weak-pattern"]),
        (like("profile", "INV-*"), []),
        (like("path", "/etc/motd"), []),
        (unlike("path", "/etc/*"), ["weak-pattern"]),
        (unlike("path", "*.pem"), []),
        (unlike("path", "secrets/*"), ["weak-pattern"]),
        (unlike("command", "rm *"), ["weak-pattern"]),
        (unlike("command", "rm *") + ALLOW_LIST, []),
        ("ex:Idle a cg:Capability ; cg:authorizationLevel cg:User .", ["unheld"]),
        ('ex:Pay cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .', ["expired"]),
        ('ex:bot cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .', ["expired"]),
        ('ex:bot cg:validUntil "2999-01-01T00:00:00Z"^^xsd:dateTime .', []),
    ],
)
def test_warnings(addition, codes):
    assert [warning.code for warning in gate_of(CLEAN + addition).lint()] == codes


@pytest.mark.parametrize(
    "path", sorted({*DATA.iterdir()} - {*DATA.glob("*.ttl")}), ids=lambda path: path.name
)
def test_the_example_policies_are_clean(path):
    assert Gate.load(path, data=data_of(path)).lint() == []


def test_a_long_run_of_roles_is_followed():
    roles = "".join(f"ex:r{n} a cg:Role ; cg:hasRole ex:r{n + 1} .\n" for n in range(900))
    policy = f"{CLEAN} {roles} ex:r900 a cg:Role . ex:bot cg:hasRole ex:r0 ."
    old, new = gate_of(policy), gate_of(f"{policy} ex:r900 cg:hasCapability ex:Any .")
    assert old.lint() == [] and old.diff(new)["may_widen"]


CHECK = 'cg:check [ cg:value "$.args.to" ; cg:oneOf "acme" ]'


@pytest.mark.parametrize(
    ("narrow", "broad", "level", "void"),
    [
        ("", "cg:limit 50", "Public", "limit"),
        (CHECK, "cg:limit 5", "Public", "check"),
        ("cg:budget ex:Daily", "cg:limit 5", "User", "budget"),
        (CHECK, CHECK, "Public", "limit"),
        ("", "cg:limit 50 . ex:Other cg:hasRole ex:Clerk", "User", None),
        (CHECK, "cg:limit 50 . ex:Other cg:hasRole ex:Clerk", "User", "limit and check"),
        ("", "cg:limit 5", "Public", None),
        ("", f"cg:limit 50 ; {CHECK}", "Public", None),
        (CHECK, "cg:limit 1", "Public", None),
        ("", 'cg:limit 50 ; cg:unit "EUR"', "Public", None),
    ],
)
def test_a_looser_bound_in_another_role_voids_a_tighter_one(narrow, broad, level, void):
    policy = f"""{CLEAN} ex:Pay a cg:Capability ; {narrow} . ex:Daily a cg:Budget ; cg:maxCalls 3 .
    ex:Other cg:hasCapability ex:More ; cg:grantedLevel cg:User .
    ex:More a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:{level} ; {broad} ."""
    said = [warning.message.partition(" cannot")[0] for warning in gate_of(policy).lint()]
    assert said == ([f"the {void} of Pay"] if void else [])


TOOLS = """
ex:boss a cg:Human ; cg:hasCapability ex:Any .
ex:Any a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public .
ex:bot a cg:Agent ; cg:hasCapability ex:browse, ex:files, ex:post .
ex:browse a cg:Capability ; cg:authorizationLevel cg:Public ; dct:type cg:ReadsUntrusted .
ex:files a cg:Capability ; cg:authorizationLevel cg:Public ; dct:type cg:ReadsPrivate .
ex:post a cg:Capability ; cg:authorizationLevel cg:Public ; dct:type cg:Sends .
"""
GUARD = """
ex:web a cg:Recall ; cg:calls "browse" .
ex:mine a cg:Recall ; cg:calls "files" .
ex:Ask a cg:Guardrail ; cg:guards "post" ; cg:when
    [ cg:count "$.earlier.web[*]" ; cg:atLeast 1 ] ,
    [ cg:count "$.earlier.mine[*]" ; cg:atLeast 1 ] .
"""
INBOX = """ex:bot cg:hasCapability ex:inbox .
ex:inbox a cg:Capability ; cg:authorizationLevel cg:Public ; dct:type cg:ReadsUntrusted ."""


@pytest.mark.parametrize(
    ("more", "codes"),
    [
        ("", ["open-leak"]),
        (GUARD, []),
        (GUARD + INBOX, ["open-leak"]),
        ('ex:Ask a cg:Guardrail ; cg:guards "post" .', []),
        ('ex:No a cg:Prohibition ; cg:forbids "files" .', []),
        ('ex:post cg:check [ cg:value "$.args.to" ; cg:mailDomain "example.org" ] .', []),
        ('ex:post cg:check [ cg:value "$.args.size" ; cg:atMost 9 ] .', ["open-leak"]),
        (GUARD + 'ex:spare a cg:Recall ; cg:calls "post" .', ["unread-recall"]),
        (GUARD + 'ex:web cg:calls "upload_*" .', ["empty-recall"]),
    ],
)
def test_what_a_session_can_do(more, codes):
    assert [each.code for each in gate_of(TOOLS + more).lint()] == codes


def test_a_check_on_the_caller_leaves_an_approver_and_a_nested_pattern_is_seen():
    gate = gate_of("""
    ex:boss a cg:Human ; cg:hasCapability ex:open . ex:bot a cg:Agent ; cg:hasCapability ex:open .
    ex:door ex:keyHolder ex:boss .
    ex:open a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:check [ cg:about ex:door ; cg:some ex:keyHolder ; cg:is cg:Caller ] ;
        cg:when [ cg:every "$.args.urls[*]" ;
                  cg:satisfies [ cg:value "@" ; cg:like "https://example.org*" ] ] .""")
    assert [each.code for each in gate.lint()] == ["weak-pattern"]
