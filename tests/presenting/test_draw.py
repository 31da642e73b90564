"""The view of a policy, and its pictures."""

import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from capgate_kg import Gate
from capgate_kg.errors import RequestError
from capgate_kg.text import printable
from tests.questions import clinic
from tests.questions.gates import gate_of
from tests.support import DATA, run_cli, write_policy

ODD_NAMES = [
    'a"]) --> x["<img src=x>',
    "&amp; #quot; \\N \\",
    "`**b** _i_` $$x^2$$ fa:fa-car",
    "%%{init}%%\nend",
    ">]; n1 -> n2 }",
    "退款 é",
]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    agents = (f"[] a cg:Agent ; cg:name {json.dumps(name)} .\n" for name in ODD_NAMES)
    return Gate.load(write_policy(tmp_path_factory.mktemp("p"), "".join(agents)))


def arrows(view):
    name = {node["id"]: node["name"] for node in view["nodes"]}
    return {f"{name[e['source']]} {e['label']} {name[e['target']]}" for e in view["edges"]}


def test_one_agents_part_is_all_that_bears_on_it():
    view = Gate.load(DATA / "support").graph_view("Customer-Support-Agent")
    assert arrows(view) == {
        "Customer-Support-Agent has role Support",
        "Support holds Answer-Product-Question",
        "Support holds Process-Refund",
        "Support is granted Product-Knowledge",
        "Answer-Product-Question requires Product-Knowledge",
        "Process-Refund requires Financial-System-Access",
    }
    details = {node["name"]: node["details"] for node in view["nodes"]}
    assert len(details) == 7
    assert details["Process-Refund"] == ["needs level Supervisor", "up to 500 USD a call"]
    assert details["Keep-Card-Numbers-Secret"][-1] == "binds everyone"


def test_delegation_budgets_and_restrictions_are_drawn(tmp_path):
    policy = """
        ex:bot a cg:Agent ; cg:actsFor ex:boss ; cg:hasCapability ex:pay .
        ex:boss a cg:Human .
        ex:other a cg:Agent .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Daily .
        ex:Daily a cg:Budget ; cg:maxCalls 3 .
        ex:Ask a cg:Guardrail ; cg:guards "P*" ; cg:except ex:other .
        [] a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:other .
    """
    gate = Gate.load(write_policy(tmp_path, policy))
    own = {"bot acts for boss", "bot holds pay", "pay draws on Daily", "Ask guards pay"}
    assert arrows(gate.graph_view("bot")) == own
    assert arrows(gate.graph_view()) - own == {
        "Ask except other",
        "unnamed prohibition applies to other",
        "unnamed prohibition forbids pay",
    }


def test_mermaid_labels_hold_no_syntax(odd):
    shape = r'^  n\d+\(\["<b>((?:[^\W_]|[ ,.-]|#\d+;)*)</b><br>agent, level Public"\]\):::agent$'
    titles = re.findall(shape, odd.draw(), re.MULTILINE)
    decoded = {re.sub(r"#(\d+);", lambda code: chr(int(code[1])), title) for title in titles}
    assert decoded == set(map(printable, ODD_NAMES))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_each_label_as_written(odd):
    source = odd.draw(format="dot").encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    texts = {text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")}
    assert texts == {"agent, level Public", *map(printable, ODD_NAMES)}


@pytest.mark.parametrize("bad", [{"agent": "nobody"}, {"agent": ""}, {"format": "png"}])
def test_bad_input_is_refused(odd, bad):
    with pytest.raises(RequestError):
        odd.draw(**bad)


def test_the_command_gives_the_same_picture_in_another_process():
    gate = Gate.load(DATA / "office")
    assert run_cli("draw", "-p", DATA / "office").stdout == gate.draw()
    result = run_cli("draw", "-p", DATA / "office", "--agent", "helper", "--format", "json")
    assert json.loads(result.stdout) == gate.graph_view("helper")


def test_entities_and_recalls_are_drawn_with_the_rules_that_read_them():
    gate = gate_of(clinic.POLICY, data=clinic.DATA)
    view = gate.graph_view("clerk")
    names = {node["id"]: node["name"] for node in view["nodes"]}
    reads = {
        (names[e["source"]], names[e["target"]]) for e in view["edges"] if e["kind"] == "reads"
    }
    assert reads == {
        ("Order", "ThePatient"),
        ("Move", "ThePatient"),
        ("Repay", "bill"),
        ("Careful", "web"),
    }
    assert "earlier calls to browse in the" in gate.draw("clerk", "dot")
    assert "must act for a human" in gate.draw("scribe")
