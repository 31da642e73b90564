"""Random rules on `$.shell`, and the arguments for them to read."""

from tests.differential.lines import FILES, FOLDERS, ROWS, random_line
from tests.differential.model import Combination, Selection

_TEXTS = {
    "name": [*ROWS, "cd", "frob"],
    "program": ["cat", "wc", "git", "echo", "frob"],
    "text": ["pwd", "git status", "cat a.txt", "git status -s"],
    "words[*]": [*FILES, "cat", "-n", "-ns", "status"],
    "words[-1]": FILES,
    "options[*]": ["-n", "-s", "-l", "--short", "--frob"],
    "operands[*]": [*FILES, "status"],
    "assignments[*]": ["CI=1", "PATH=x"],
    "redirections[*].operator": ["<", ">", ">>", "&>"],
    "redirections[*].target": FILES,
}
_PLACES = ["reads[*]", "reads[*]", "writes[*]", "writes[*]", "folder"]


def add_line_rules(rng, policy):
    policy.has_shell = True
    for rule in policy.restrictions.values():
        rule.when = [random_line_condition(rng)] if rng.random() < 0.5 else rule.when
    for rule in policy.capabilities.values():
        rule.only_args = []
        rule.checks = [random_line_condition(rng)] if rng.random() < 0.5 else rule.checks


def random_line_condition(rng):
    root, draw = f"$.shell.{rng.choice(['line'] * 5 + ['script'])}", rng.random()
    understood = Selection("value", f"{root}.understood", {"oneOf": [True]})
    if draw < 0.07:  # Of a line that is not understood, this list is only a guess.
        texts = Selection("some", f"{root}.unrecognised[*]", {"like": ["frob*", "* --frob a.txt"]})
        return Combination("allOf", [understood, texts])
    if draw < 0.14:
        made = understood
    elif draw < 0.2:
        made = Selection("count", f"{root}.commands[*]", {"atMost": [rng.choice([1, 2])]})
    elif draw < 0.6:
        made = _on_command(rng, f"{root}.commands[{rng.choice(['*', '*', 0, -1])}]")
    else:
        each = [_on_command(rng, "@") for _ in range(rng.choice([1, 1, 2]))]
        made = Selection(rng.choice(["every", "some"]), f"{root}.commands[*]", {"satisfies": each})
    made.if_absent = rng.choice([None, None, True, False])
    return made


def _on_command(rng, command):
    field = rng.choice([*_TEXTS, "name", "name", *_PLACES])
    if field in _PLACES:
        tests = {"under": rng.sample(FOLDERS, rng.randint(1, 2))}
    else:
        values = _TEXTS[field]
        tests = {rng.choice(["oneOf", "oneOf", "noneOf"]): rng.sample(values, len(values) // 2)}
    path = f"{command}.{field}"
    if "*" not in path:
        return Selection("value", path, tests)
    if rng.random() < 0.2:
        return Selection("count", path, {"atMost": [rng.choice([0, 1, 2])]})
    return Selection(rng.choice(["every", "some"]), path, tests)


def _argument(rng):
    return random_line(rng) if rng.random() < 0.95 else rng.choice([None, 7, {}])


def add_lines(rng, request, needs):
    if "args" in request:
        for key, make in needs.among({"line": _argument, "script": _argument}):
            request["args"][key] = make(rng)
    if "facts" in request and rng.random() < 0.8:
        request["facts"]["cwd"] = rng.choice(FOLDERS)
