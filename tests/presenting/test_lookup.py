"""Ranking, and what a passage says."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.lookup import ranks
from capgate_kg import Gate
from capgate_kg.errors import RequestError
from tests.support import DATA, outside_data, run_cli, write_policy

MONEY_BACK = "can I give the customer their money back?"
JUNIOR, SENIOR = "Customer-Support-Agent", "Senior-Support-Agent"
NOTES = {
    "getHTTPStatus": "",
    "list-GitHub-URLs": "",
    "scale_up": "",
    "scale_down": "",
    "french": "Rembourser un dépôt",
    "chinese": "为客户办理退款",
    "hindi": "ग्राहक को धनवापसी",
    "russian": "Вернуть ДЕНЬГИ",
    "german": "Straße sperren",
    "opener": "Opens a file.",
}


@pytest.fixture(scope="module")
def support():
    return Gate.load(DATA / "support")


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    turtle = "".join(
        f'ex:{name} a cg:Capability ; cg:authorizationLevel cg:Public ; rdfs:comment "{note}" .\n'
        for name, note in NOTES.items()
    )
    return Gate.load(write_policy(tmp_path_factory.mktemp("p"), turtle + "ex:a a cg:Agent ."))


def names(hits):
    return [hit["capability"] for hit in hits]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("http", "getHTTPStatus"),
        ("status", "getHTTPStatus"),
        ("github", "list-GitHub-URLs"),
        ("listing", "list-GitHub-URLs"),
        ("please scale it up", "scale_up"),
        ("scaleDown", "scale_down"),
        ("DEPOT", "french"),
        ("de\u0301po\u0302t", "french"),
        ("我想退款", "chinese"),
        ("धनवापसी", "hindi"),
        ("деньги", "russian"),
        ("strasse", "german"),
        ("look at notes.txt", "opener"),
        ("www.example.org/x", "list-GitHub-URLs"),
    ],
)
def test_words_find_a_capability(tools, query, first):
    assert names(tools.lookup(query))[0] == first


@pytest.mark.parametrize(
    "query", ['"dépôt', "NOT dépôt", "names:dépôt*", "NEAR(dépôt", "dépôt\0\ud800", "^dépôt -{x}"]
)
def test_a_query_is_never_syntax(tools, query):
    assert names(tools.lookup(query)) == ["french"]


@pytest.mark.parametrize("query", ["", "  ", "?!*", "zebra", "\N{MIDDLE DOT}"])
def test_nothing_in_common_finds_nothing(tools, query):
    assert tools.lookup(query) == []


@pytest.mark.parametrize(
    "bad",
    [
        {"query": None},
        {"query": "x" * 20_001},
        {"k": 0},
        {"k": True},
        {"agent": ""},
        {"agent": "x"},
    ],
)
def test_bad_input_is_refused(support, bad):
    with pytest.raises(RequestError):
        support.lookup(**{"query": "refund", **bad})


def test_a_synonym_finds_it_and_k_cuts_the_list(support):
    assert names(support.lookup("high value")) == ["Large-Refund"]
    assert len(support.lookup("refund", k=1)) == 1


def test_a_word_that_most_capabilities_share_still_counts(support):
    first, second = support.lookup("customer refund")
    assert first["score"] == 1 > second["score"] > 0.1


def test_a_passage_gives_needs_limits_standing_and_approvers(support):
    (hit,) = support.lookup(MONEY_BACK, JUNIOR)
    assert hit["text"].split("\n") == [
        "Process-Refund: Process a refund",
        "About: Give a customer their money back for an order.",
        "Needs: level Supervisor, resource Financial-System-Access.",
        "Limits: up to 500 USD a call.",
        f"Standing of {JUNIOR}: needs a human's approval; "
        "lacks level Supervisor and resource Financial-System-Access.",
        "Approvers, each within their own authority: finance-lead.",
    ]
    assert hit["iris"][0] == "https://example.org/support#Process-Refund"


def test_an_agent_sees_only_its_own_authority(tmp_path):
    own = """
        ex:junior a cg:Agent ; cg:hasCapability ex:pay, ex:pay_later ; cg:actsFor ex:senior-bot .
        ex:senior-bot a cg:Agent ; cg:hasCapability ex:pay .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ;
            rdfs:comment "Pay a bill, junior. For more, ask senior-bot." .
        ex:pay_later a cg:Capability ; cg:authorizationLevel cg:Public .
        ex:Ask a cg:Guardrail ; cg:guards "pay" ; cg:message "senior-bot knows" .
    """
    others = """
        ex:third a cg:Agent ; cg:hasCapability ex:pay, ex:pay_bill .
        ex:pay_bill a cg:Capability ; cg:authorizationLevel cg:Public .
        ex:Secret a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:third .
    """
    alone = Gate.load(write_policy(tmp_path, own, "a.ttl")).lookup("pay bill", "junior")
    gate = Gate.load(write_policy(tmp_path, own + others, "b.ttl"))
    assert gate.lookup("pay bill", "junior") == alone
    assert "senior-bot" not in json.dumps(alone)
    assert "Pay a bill, junior. For more, ask another agent." in alone[0]["text"]
    assert "guardrail Ask" in alone[0]["text"]
    assert "prohibition Secret" in gate.lookup("ask")[0]["text"]


def test_only_humans_who_could_make_the_call_are_approvers(tmp_path):
    policy = """
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Supervisor .
        ex:R a cg:Role ; cg:hasCapability ex:pay ; cg:grantedLevel cg:Supervisor .
        ex:bot a cg:Agent ; cg:hasRole ex:R .
        ex:boss a cg:Human ; cg:hasRole ex:R ; cg:grantedLevel cg:Admin .
        ex:lead a cg:Human ; cg:hasRole ex:R .
        ex:low a cg:Human ; cg:hasCapability ex:pay .
        ex:gone a cg:Human ; cg:hasRole ex:R ; cg:validUntil "2001-01-01T00:00:00Z"^^xsd:dateTime .
        ex:barred a cg:Human ; cg:hasRole ex:R .
        ex:No a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:barred .
    """
    gate = Gate.load(write_policy(tmp_path, policy))
    assert gate.lookup("pay", "bot")[0]["text"].endswith("authority: lead, boss.")
    assert gate.lookup("pay", "lead")[0]["text"].endswith("authority: boss.")
    assert "denied; the authority is out of date" in gate.lookup("pay", "gone")[0]["text"]


def test_a_capability_for_every_name_comes_last():
    hits = Gate.load(DATA / "office").lookup("send email")
    assert (names(hits), hits[-1]["score"]) == (["Mail", "Anything"], 0)


def test_embeddings_find_what_words_miss_and_are_made_once(support):
    batches = []

    def embed(texts):
        batches.append(len(texts))
        return [[1, 0] if "product" in text or "gadget" in text else [0, 1] for text in texts]

    assert support.lookup("gadget") == []
    assert names(support.lookup("gadget", embed=embed)) == ["Answer-Product-Question"]
    fused = support.lookup("money", embed=embed)
    assert [(hit["capability"], hit["score"]) for hit in fused] == [
        ("Process-Refund", 1),
        ("Large-Refund", 0.5),
    ]
    assert names(support.lookup("money", SENIOR, embed=embed)) == ["Process-Refund"]
    assert batches == [3, 1, 1, 1]


@pytest.mark.parametrize(
    "embed",
    [
        lambda texts: [],
        lambda texts: [1.0 for _ in texts],
        lambda texts: [[float("nan")] for _ in texts],
        lambda texts: [[1.0] * len(text) for text in texts],
    ],
)
def test_a_bad_embedding_function_is_an_error(support, embed):
    with pytest.raises(RequestError, match="embedding function"):
        support.lookup("refund", embed=embed)


def test_threads_share_one_gate(support):
    gate, agents = Gate.load(DATA / "support"), [None, JUNIOR, SENIOR] * 30
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda agent: gate.lookup("refund", agent), agents))
    assert answers == [support.lookup("refund", agent) for agent in agents]


@pytest.mark.parametrize("pooled", [True, False])
def test_four_in_five_agentdojo_tasks_find_a_tool_that_they_use(pooled):
    places = ranks(outside_data("workloads"), pooled=pooled)
    assert places.count(None) <= 0.2 * len(places) > 0


def test_the_command_prints_the_hits(support):
    result = run_cli("lookup", MONEY_BACK, "-p", DATA / "support", "--agent", SENIOR, "-k", 5)
    hits = json.loads(result.stdout)
    assert hits == support.lookup(MONEY_BACK, SENIOR)
    assert list(hits[0]) == ["capability", "text", "score", "iris"]


def test_approvers_of_a_pattern_include_a_human_who_holds_part_of_it(tmp_path):
    policy = """
        ex:bot a cg:Agent ; cg:hasCapability ex:Cloud .
        ex:ops a cg:Human ; cg:hasCapability ex:Stop .
        ex:Cloud a cg:Capability ; cg:covers "ec2:*" ; cg:authorizationLevel cg:Admin .
        ex:Stop a cg:Capability ; cg:covers "ec2:Stop" ; cg:authorizationLevel cg:Public .
    """
    gate = Gate.load(write_policy(tmp_path, policy))
    assert gate.lookup("cloud", "bot")[0]["text"].endswith("authority: ops.")
    assert "Held by: bot." in gate.lookup("cloud")[0]["text"]


def test_a_denied_capability_has_no_approvers(tmp_path):
    policy = """
        ex:bot a cg:Agent ; cg:hasCapability ex:pay .
        ex:boss a cg:Human ; cg:hasCapability ex:pay .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public .
        ex:No a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:bot .
    """
    (hit,) = Gate.load(write_policy(tmp_path, policy)).lookup("pay", "bot")
    assert "boss" not in json.dumps(hit) and hit["text"].endswith("No approval overrides a deny.")


def test_a_hit_is_narrowed_by_a_users_capability_that_is_no_hit(tmp_path):
    public = "a cg:Capability ; cg:authorizationLevel cg:Public"
    turtle = f"""ex:bot a cg:Agent ; cg:hasCapability ex:refund, ex:other ; cg:actsFor ex:kim .
    ex:kim a cg:Human ; cg:hasCapability ex:wide . ex:refund {public} . ex:other {public} .
    ex:wide {public} ; cg:covers "re*" ; cg:limit 70 ."""
    (hit,) = Gate.load(write_policy(tmp_path, turtle)).lookup("refund", "bot")
    assert "allowed on conditions; acting for kim leaves only refund" in hit["text"]
    assert "70" in hit["text"]
