"""Requests and cases, however they were saved."""

import json
from io import BytesIO

import pytest

from capgate_kg.syntax.json_lines import numbered_values
from tests.support import DATA, read_lines, request_of, run_cli

ITEMS = [{"a": [1, "]"]}, {"b": {}}]
FORMS = {
    "lines": lambda items: "\n".join(map(json.dumps, items)),
    "list": json.dumps,
    "indented list": lambda items: "\n" + json.dumps(items, indent=2) + "\n",
    "windows list": lambda items: "\ufeff" + json.dumps(items, indent=2).replace("\n", "\r\n"),
    "list in lines": lambda items: "[" + ",\n".join(map(json.dumps, items)) + "]",
}


def split(text):
    return list(numbered_values(BytesIO(text.encode()), 1000))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_values(form):
    assert [json.loads(text) for _, text in split(FORMS[form](ITEMS))] == ITEMS


def test_an_item_has_the_line_on_which_it_starts():
    assert [line for line, _ in split(FORMS["indented list"](ITEMS))] == [3, 9]


def test_a_broken_list_gives_none_of_its_items():
    assert split('[{"a": 1},\n{"b": 2}') == [(1, b'[{"a": 1},\n{"b": 2}')]


def test_cases_and_a_batch_saved_as_one_list(tmp_path):
    cases = json.loads(json.dumps(read_lines(DATA / "support/cases.jsonl"), default=str))
    (tmp_path / "cases.json").write_text(json.dumps(cases, indent=2))
    done = run_cli("test", "-p", DATA / "support", tmp_path / "cases.json")
    assert json.loads(done.stdout)["passed"] == len(cases)

    batch = json.dumps(list(map(request_of, cases)))
    done = run_cli("authorize", "-p", DATA / "support", "--batch", "-", input=batch)
    verdicts = [json.loads(line)["decision"] for line in done.stdout.splitlines()]
    assert verdicts == [case["expect"] for case in cases]
