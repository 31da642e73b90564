"""A restriction that just misses its target is refused, and an honest neighbour is not."""

import json

import pytest

from capgate_kg import Gate
from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document, load_policy
from capgate_kg.syntax.near_misses import near_miss
from tests.support import PREFIXES

MISSES = {
    "delete_user": [
        *("delete-user", "deleteUser", "deleteuser", "delete user", "delete.user", "delete__user"),
        *("delete_users", "delete_usr", "delte_user", "deleet_user", "delete_usar", "de1ete_user"),
        *(
            "d\u0435lete_user",
            "delete_\u200buser",
            "\uff44elete_user",
            "délete_user",
            "user_delete",
        ),
        *("mcp__x__delete_user", "crm.delete_user", "delete-*", "delte_*", "*-user", "delete.*"),
        *("^delete_user$", "delete_use?", "delete_[uU]ser", "{delete,drop}_user", "delete_.+"),
        *("delete_user,drop", "drop, delete_user", "drop delete_user", "(delete|drop)_user"),
        *("delete_", "delete_%", "'delete_user'", "delete_user()", "deleteusers", "**/delete_user"),
    ],
    "mcp__github__delete_repo": [
        *(
            "delete_repo",
            "delete_*",
            "github__delete_repo",
            "mcp__github",
            "mcp_github_delete_repo",
        ),
        *("mcp__githb__delete_repo", "mcp__github__delete-repo", "mcp__delete_repo"),
    ],
    "Bash": ["Bash(rm:*)", "Bash(*)", "Bash:*", "Bash *", "Bash.*"],
    "ec2:TerminateInstances": ["TerminateInstances", "ec2:terminateinstance", "ec2.Terminate*"],
    "list_policies": ["list_policy"],
}
NEIGHBOURS = [
    *(("unlock", "lock"), ("lock", "unlock"), ("get_x", "set_x"), ("api_v1", "api_v2")),
    *(("ec2:Start*", "ec2:StopInstances"), ("ec2:Stop*", "ec2:Start*"), ("tool_12", "tool_21")),
    *(("tool_1", "tool_10"), ("read_card", "read_cart"), ("block_user", "lock_user")),
    *(("mcp__a__delete", "mcp__b__delete"), ("drop_*", "dropbox_upload"), ("refund", "refund_fee")),
    *(("secrets.read", "read"), ("import_data", "export_data"), ("DELETE_USER ", "delete_user")),
    *(("search_*", "search"), ("delete_role", "delete_rule"), ("ecs:run", "eks:run")),
    *(("git_push", "git_pull"), ("git_push", "git_*"), ("drop_table", "*"), ("Bash", "mcp__x__*")),
    *(("decrypt", "encrypt"), ("db.*", "dbt_run"), ("GET /users/{id}", "GET /orders/{id}")),
]


def refusal(text):
    """What loading says against the policy; empty if it loads."""
    try:
        load_policy(Document("policy.ttl", f"{PREFIXES} ex:bot a cg:Agent . {text} .".encode()))
    except PolicyError as error:
        return str(error)
    return ""


def texts(*values):
    return ", ".join(json.dumps(value) for value in values)


def grant(*names, node="ex:C"):
    return f"{node} a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers {texts(*names)}"


def ban(*names):
    return f"ex:P a cg:Prohibition ; cg:forbids {texts(*names)}"


@pytest.mark.parametrize(("name", "pattern"), [(n, p) for n, each in MISSES.items() for p in each])
def test_a_near_miss_of_a_tool(name, pattern):
    assert near_miss(pattern, ["other", name]) == name
    assert "cg:forbids" in refusal(f"{grant(name, '*')} . {ban(pattern)}")


@pytest.mark.parametrize(("pattern", "name"), NEIGHBOURS)
def test_an_honest_neighbour(pattern, name):
    assert near_miss(pattern, [name]) is None
    assert not refusal(f"{grant(name)} . {ban(pattern)}")


@pytest.mark.parametrize("pattern", ["Bash(rm:*)", "a,b", "^drop", "drop_?", "dr\u200bop"])
def test_another_syntax_needs_no_name_to_resemble(pattern):
    assert "cg:guards" in refusal(
        f"{grant('*')} . ex:G a cg:Guardrail ; cg:guards {texts(pattern)}"
    )


def test_a_name_is_meant_if_a_capability_covers_it_or_both_are_forbidden():
    one = grant("delete_user")
    assert 'did you mean "delete_user"?' in refusal(f"{one} . {ban('delete_users')}")
    assert refusal(f"{grant('delete_*')} . {ban('delete-user')}")
    assert not refusal(f"{one} . {ban('delete_users', 'delete_user')}")
    assert not refusal(f"{grant('Bash(*)')} . {ban('Bash(rm:*)')}")
    declared = f"{one} . {grant('delete_users', node='ex:D')} . {ban('delete_users')}"
    text = f"{PREFIXES} ex:bot a cg:Agent ; cg:hasCapability ex:C . {declared} ."
    gate = Gate.load(Document("policy.ttl", text.encode()))
    assert gate.authorize("bot", "delete_user").verdict == "allow"
    assert gate.lint() == []


def test_a_tool_of_a_server_that_is_covered_whole_needs_its_prefix():
    server = grant("mcp__github__*", "Read")
    assert 'mean "mcp__github__delete_repo"?' in refusal(f"{server} . {ban('delete_repo')}")
    assert refusal(f"{server} . {ban('mcp__gihub__delete_repo')}")
    assert not refusal(f"{server} . {ban('bash', 'WebFetch', '*__delete_repo', 'mcp__db__drop')}")
    assert not refusal(f"{grant('mcp__github__*', 'get_user')} . {ban('drop_table')}")


@pytest.mark.parametrize("other", ["delete-account", "deleteAccount", "delete.account"])
def test_a_wildcard_that_matches_one_name_may_still_miss_another(other):
    covered = grant("delete_user", "deleted_items", other)
    assert f'match "{other}"' in refusal(f"{covered} . {ban('delete_*')}")
    for patterns in (["delete_*", other], ["delete*"], ["delete_user"]):
        assert not refusal(f"{covered} . {ban(*patterns)}")


def test_the_case_of_an_argument_counts():
    assert near_miss("Force", ["force"], exact_case=True) == "force"
    assert near_miss("cc", ["bcc"], exact_case=True) is None


def lenient(path, tool="push"):
    return f"{ban(tool)} ; cg:when [ cg:value '{path}' ; cg:oneOf true ; cg:ifAbsent false ]"


@pytest.mark.parametrize(
    "known",
    [
        'cg:onlyArgs "force_push"',
        'cg:check [ cg:value "$.args.force_push" ; cg:oneOf true, false ]',
    ],
)
@pytest.mark.parametrize("name", ["forcePush", "Force_push", "froce_push"])
def test_a_near_miss_of_an_argument(known, name):
    push = f"{grant('push')} ; {known}"
    assert 'did you mean "force_push"?' in refusal(f"{push} . {lenient(f'$.args.{name}', 'p*')}")
    assert not refusal(f"{push} . {lenient(f'$.args.{name}', 'fetch')}")
    assert not refusal(f"{push} ; cg:onlyArgs '{name}' . {lenient(f'$.args.{name}')}")


def test_a_near_miss_of_a_nested_fact():
    push = f"{grant('push')} ; cg:check [ cg:value '$.facts.branch.age' ; cg:atMost 3 ]"
    assert 'did you mean "branch"?' in refusal(f"{push} . {lenient('$.facts.brnach.locked')}")


def blocklists(name, test, *values):
    """The same list in each place where one can stand, and then as a list of what is allowed."""
    listed = f'[ cg:value "$.args.{name}" ; cg:{test} {texts(*values)} ]'
    yield f"{ban('x')} ; cg:when {listed}"
    yield f"{grant('x')} ; cg:check [ cg:not {listed} ]"
    if test == "oneOf":
        members = f"ex:S a cg:Set ; cg:member {texts(*values)}"
        yield f'{members} . {grant("x")} ; cg:when [ cg:value "$.args.{name}" ; cg:noneOf ex:S ]'


@pytest.mark.parametrize(
    ("name", "test", "value", "phrase"),
    [
        *(("path", "like", v, "not expanded") for v in ("~/.ssh/*", "$HOME/.aws/*", "${HOME}/a")),
        ("path", "under", "/home/$USER/.ssh", "not expanded"),
        ("path", "oneOf", "~/.netrc", "not expanded"),
        *(
            ("a", "like", value, "letter for letter")
            for value in (
                ".*\\.env$",
                "^rm",
                "*.pe?",
                "*.{pem,key}",
                "prod[0-9]",
                "(a|b)",
                "rm .*",
            )
        ),
        ("path", "like", "/srv/**/secret", "needs a folder"),
        ("path", "like", "*.pem,*.key", "not a list"),
        ("env", "oneOf", "prod, staging", "not a list"),
        *(("env", "oneOf", v, "not a list") for v in ("prod|dev", "US, CA", "Ann,Bob", "1,2,3")),
        ("sql", "like", "%drop%", "letter for letter"),
        ("command", "like", "rm:*", 'mean "rm *"?'),
        ("path", "like", "/etc/", "nothing inside"),
        ("env", "oneOf", "prod-*", "no wildcard"),
        *(("env", "oneOf", v, 'mean "prod"?') for v in ("prod ", "pr\u200bod", "pr\u043ed")),
        ("file_path", "like", ".env", "relative"),
        *(("path", "like", v, "relative") for v in (".env", ".ssh/*", "./.aws/*", "id_rsa*")),
        ("host", "oneOf", "https://evil.example/", "cg:host"),
        ("url", "like", "*.evil.example", "cg:host"),
        ("email", "oneOf", "@evil.example", "cg:mailDomain"),
    ],
)
def test_a_slip_in_a_blocklist(name, test, value, phrase):
    for policy in blocklists(name, test, value):
        assert phrase in refusal(policy)
    allowed = f'{grant("x")} ; cg:check [ cg:value "$.args.{name}" ; cg:{test} {texts(value)} ]'
    assert not refusal(allowed)


@pytest.mark.parametrize(
    ("name", "test", "values"),
    [
        ("path", "like", ["~/.ssh/*", "*/.ssh/*", "~*", "../*", ".*", "*/.*", "/srv/**", ".*.swp"]),
        ("path", "like", [".github/workflows/*", "*/[id].tsx", "C:\\windows\\system32\\*"]),
        ("file_path", "like", [".env", "*/.env", "**/id_rsa"]),
        ("command", "like", ["*$HOME*", "*|sh*", "*curl*|*sh*", "*$(*", "* rm *", "*rm -rf ~/*"]),
        ("url", "like", ["*?token=*", "*://evil.example/*"]),
        ("subject", "like", ["*[URGENT]*", "*password?", "*\u200b*", "*hello, world*"]),
        ("payee", "oneOf", ["Acme, Inc.", "Zoë", "Москва", "cn=a,dc=b", "", " ", "*", "1,000"]),
        ("env", "oneOf", ["prod", "prod ", "s3:*", "SELECT * FROM users"]),
    ],
)
def test_a_blocklist_that_means_what_it_says(name, test, values):
    for policy in blocklists(name, test, *values):
        assert not refusal(policy)


def test_other_rules_show_what_a_value_looks_like():
    read = f'{grant("x")} ; cg:check [ cg:value "$.args.p" ; cg:under "/srv" ]'
    assert "relative" in refusal(f"{read} . {next(blocklists('p', 'like', 'secrets/*'))}")
    deploy = f'{grant("x")} ; cg:check [ cg:value "$.args.env" ; cg:oneOf "prod", "dev" ]'
    assert 'mean "prod"?' in refusal(f"{deploy} . {next(blocklists('env', 'oneOf', 'Prod'))}")


def when(*tests):
    return f"{ban('x')} ; cg:when " + ", ".join(f'[ cg:value "$.args.a" ; {t} ]' for t in tests)


@pytest.mark.parametrize(
    "tests",
    [
        ["cg:atLeast 10 ; cg:atMost 5"],
        ["cg:atLeast 10", "cg:atMost 5"],
        ['cg:oneOf "a"', 'cg:oneOf "b"'],
        ["cg:oneOf 1 ; cg:noneOf 1.0"],
        ["cg:oneOf 1, 2 ; cg:atLeast 3"],
        ['cg:oneOf "a" ; cg:like "b*"'],
        ['cg:like "*.pem"', 'cg:like "*.key"'],
        ['cg:under "/etc"', 'cg:under "/root"'],
        ['cg:host "a.example"', 'cg:host "b.example"'],
    ],
)
def test_tests_that_contradict(tests):
    assert "cg:anyOf" in refusal(when(*tests))


@pytest.mark.parametrize(
    "tests",
    [
        ["cg:atLeast 5", "cg:atMost 5"],
        ['cg:oneOf "a", "b"', 'cg:oneOf "b"'],
        ['cg:oneOf "a"', 'cg:oneOf "b", [ cg:from "$.facts.b" ]'],
        ['cg:like "/etc/*"', 'cg:like "*.key"'],
        ['cg:under "/etc"', 'cg:under "/etc/ssh"'],
        ["cg:oneOf 1 ; cg:noneOf 1 ; cg:ifAbsent true"],
    ],
)
def test_tests_that_agree(tests):
    assert not refusal(when(*tests))


@pytest.mark.parametrize(
    ("rule", "phrase"),
    [
        (f"{ban('x')} ; cg:appliesTo ex:bot ; cg:except ex:bot", "spares all"),
        (f"{ban('x')} ; cg:appliesTo ex:Bots ; cg:except ex:Staff", "spares all"),
        (f"{ban('x')} ; cg:appliesTo ex:Spare ; cg:except ex:Spare", "spares all"),
        (f"{ban('x')} ; cg:except ex:Staff", "spares all"),
        (f"{ban('x')} ; cg:appliesTo ex:Staff ; cg:except ex:bot", ""),
        (f"{ban('x')} ; cg:appliesTo ex:Spare ; cg:except ex:bot", ""),
        ("ex:G a cg:Guardrail ; cg:guards 'x' ; cg:appliesTo ex:dana", "only humans"),
        ("ex:G a cg:Guardrail ; cg:guards 'x' ; cg:except ex:Bots", "only humans"),
        ("ex:G a cg:Guardrail ; cg:guards 'x' ; cg:appliesTo ex:Staff, ex:Spare", ""),
    ],
)
def test_a_rule_must_bind_somebody(rule, phrase):
    people = """ex:Staff a cg:Role . ex:Spare a cg:Role . ex:Bots a cg:Role ; cg:hasRole ex:Staff .
        ex:bot cg:hasRole ex:Bots . ex:dana a cg:Human ; cg:hasRole ex:Staff ."""
    said = refusal(people + rule)
    assert phrase in said if phrase else not said


def test_one_rules_second_spelling_does_not_excuse_another_rule():
    both, one = (next(blocklists("p", "like", "~/.ssh/*", *more)) for more in (["*/.ssh/*"], []))
    assert "ex:Q" in refusal(f"{one.replace('ex:P', 'ex:Q')} . {both}")


def test_an_argument_and_its_plural_may_each_have_a_rule():
    other = lenient("$.args.paths[0]", "read*").replace("ex:P", "ex:Q")
    assert not refusal(f"{lenient('$.args.path', 'read*')} . {other}")
    assert refusal(f"{lenient('$.args.path')} . {grant('push')} ; cg:onlyArgs 'paths'")


@pytest.mark.parametrize(
    ("fact", "pattern", "phrase"),
    [("folded", "*/Makefile", "lower case"), ("within", ".env", "relative"), ("names", ".env", "")],
)
def test_the_hooks_facts_have_a_known_form(fact, pattern, phrase):
    test = f'cg:some "$.facts.target.{fact}[*]" ; cg:like "{pattern}"'
    said = refusal(f"{ban('x')} ; cg:when [ {test} ]")
    assert phrase in said if phrase else not said


def test_two_rules_that_allow_for_absence_must_agree_only_on_the_same_tool():
    other = lenient("$.args.for_good").replace("ex:P", "ex:Q")
    assert refusal(f"{lenient('$.args.forGood')} . {other}")
    assert not refusal(f"{lenient('$.args.forGood', '*')} . {other}")
