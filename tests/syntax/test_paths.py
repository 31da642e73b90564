import pytest

from capgate_kg.syntax.paths import EACH, UNKNOWN, Partial, parse_path


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("$.args", ()),
        ("$.args.a_1.b", ("a_1", "b")),
        ("$.args.größe", ("größe",)),
        ("$['args'][\"file-path\"]", ("file-path",)),
        ("$.args[ 0 ] [-12][ * ]", (0, -12, EACH)),
        ("$.args['*']['0']['']", ("*", "0", "")),
        (r"""$.args['it\'s "x"']""", ('it\'s "x"',)),
        (r'$.args["\"\\\/\n\u00e9\ud83d\ude00"]', ('"\\/\né😀',)),
    ],
)
def test_steps(text, steps):
    path = parse_path(text)
    assert (path.root, path.steps, path.plural) == ("args", steps, EACH in steps)
    assert parse_path(path.text) == path


def test_spellings_of_one_path_are_equal():
    assert {parse_path("$['facts'][\"a\"]"), parse_path("$.facts.a")} == {parse_path("$.facts.a")}
    assert parse_path("$['facts']['a b'][1][*].c").text == '$.facts["a b"][1][*].c'


@pytest.mark.parametrize(
    "text", ["", "$", "args.x", "x.args", " $.args", "$.arg.x", "$[0]", "$[*]"]
)
def test_other_roots_are_refused(text):
    with pytest.raises(ValueError, match=r"must start with \$.args or \$.facts"):
        parse_path(text)


@pytest.mark.parametrize(
    "rest",
    [
        *(".", "..x", ".**", ".1a", ".a-b", ".a ", ".a\n", "[]", "[01]", "[-0]", "[1:2]", "[0,1]"),
        *("[?@.a]", "['a]", "[a]", r"['\x']", r"['\"']", r'["\'"]', "['\n']", r"['\ud800']"),
        f"[{'9' * 16}]",
    ],
)
def test_other_syntax_is_refused(rest):
    with pytest.raises(ValueError, match="cannot be read from"):
        parse_path(f"$.args{rest}")


@pytest.mark.parametrize(
    ("rest", "args", "values"),
    [
        (".a", None, None),
        ("", None, None),
        (".a", {}, None),
        (".a", {"a": None}, None),
        (".a.b", {"a": None}, None),
        (".a[*]", {"a": None}, None),
        (".a[2]", {"a": [1, 2]}, None),
        (".a[-3]", {"a": [1, 2]}, None),
        (".a", {"a": 0}, [0]),
        (".a", {"a": []}, [[]]),
        (".a[-2]", {"a": [1, 2]}, [1]),
        (".a[1]", {"a": [1, 2]}, [2]),
        (".a[*]", {"a": []}, []),
        (".a.b", {"a": "text"}, [UNKNOWN]),
        (".a.b.c", {"a": []}, [UNKNOWN]),
        (".a[0]", {"a": "text"}, [UNKNOWN]),
        (".a[0]", {"a": {"0": 1}}, [UNKNOWN]),
        (".a[*]", {"a": ""}, [UNKNOWN]),
        (".a[*]", {"a": {}}, [UNKNOWN]),
        (".a.b[*]", {"a": 1}, [UNKNOWN]),
        (".a[*]", {"a": [1, None]}, [1, UNKNOWN]),
        (".a[*].b", {"a": [{"b": 1}, {}, None, 2, {"b": None}]}, [1, *[UNKNOWN] * 4]),
        (".a[*][*]", {"a": [[1, 2], [], None, "x", [3]]}, [1, 2, UNKNOWN, UNKNOWN, 3]),
        (".a[*].b[*]", {"a": [{}, {"b": []}]}, [UNKNOWN]),
        (".a[*][0]", {"a": [[], [1]]}, [UNKNOWN, 1]),
    ],
)
def test_select(rest, args, values):
    assert parse_path(f"$.args{rest}").select(args) == values


def test_a_member_that_was_not_kept_is_unknown_and_not_absent():
    assert parse_path("@.a").select(Partial(b=1)) == [UNKNOWN]
    assert parse_path("@.*").select(Partial(b=1)) == [UNKNOWN]


@pytest.mark.parametrize(("outer", "inner"), [("$.args.a[*]", "@.b"), ("$.args.a", "@.b[*]")])
def test_a_path_from_a_focus_joins_the_path_to_that(outer, inner):
    assert parse_path(outer).joined(parse_path(inner)) == parse_path(outer + inner[1:])


@pytest.mark.parametrize(
    "text",
    [
        *("$.now", "$.session.id", "$.session.said[*]", "$.earlier.x[0]", "$.earlier.x[*].args.a"),
        *("$.shell.line.commands", "$.shell.line.commands[*].program"),
    ],
)
def test_a_field_that_the_gate_supplies(text):
    assert parse_path(text).text == text


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("$.now.hour", "no parts"),
        *(
            (f"$.session{rest}", "$.session.id")
            for rest in ("", ".told[*]", ".said.x", ".said[0].x")
        ),
        *((f"$.earlier{rest}", "NAME[*]") for rest in (".x", "[0][0]", ".x.y")),
        ("$.earlier.x[0].reslut", "fields of a call: capability"),
        *((f"$.shell{rest}", "ARGUMENT") for rest in (".line", "[0].commands", ".line.comands")),
        ("$.shell.line.commands[*].programme", "fields of a command: "),
    ],
)
def test_one_that_it_never_supplies_is_refused(text, form):
    with pytest.raises(ValueError) as refusal:
        parse_path(text)
    assert form in str(refusal.value).partition("must be to")[2]
