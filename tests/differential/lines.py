"""Random shell lines, each built together with the reading that docs/shell.md gives it.

Nothing here parses a line: the words are chosen first, and then spelt.
"""

from tests.differential.model import UNKNOWN

# The options of each row, and whether its operands are files that it reads.
ROWS = {
    "cat": (["-n", "-s"], True),
    "wc": (["-l", "-c"], True),
    "echo": (["-n", "-e"], False),
    "git status": (["-s", "--short"], None),
    "pwd": ([], None),
}
FILES = ["a.txt", "notes/b c", "/nowhere/work/a.txt", "/elsewhere/c", "x;y", "$HOME", "it's"]
FOLDERS = ["/nowhere/work", "/nowhere/tmp", "/elsewhere"]
JOINTS = [" && ", " || ", "; ", ";", " | ", "|", "\n", " & ", " # rm x; $(id)\n"]
NOT_UNDERSTOOD = [
    *("LINE $FILE", 'LINE "$(id)"', "LINE `id`", "LINE {a,b}", "LINE $'a'", "LINE <<< a"),
    *("LINE a?", "LINE ~/a", "LINE *.txt", "LINE 3> a", "LINE 'a", "cat <<END\na\nEND\nLINE"),
    *("{ LINE; }", "if true; then LINE; fi", "for a in b; do LINE; done", "f() { LINE; }"),
    *("time LINE", "eval pwd; LINE", "sh -c pwd; LINE", "export A=1; LINE", "cd - && LINE"),
]


class Line(str):
    """The gate takes it for plain text. `commands` is None if it is not understood."""

    commands = None
    folder = None  # Where a `cd` at its start leads.

    def reading(self, cwd):
        if self.commands is None:
            return {"understood": False, "commands": UNKNOWN}
        commands = [_placed(each, self.folder or cwd) for each in self.commands]
        if self.folder:
            moving = _described("cd", ["cd"], [], [self.folder]) | {"reads": [self.folder]}
            commands.insert(0, _placed(moving, cwd))
        unrecognised = [each["text"] for each in commands if each["name"] is UNKNOWN]
        return {"understood": True, "commands": commands, "unrecognised": unrecognised}


def _placed(command, folder):
    def whole(path):
        return path if path is UNKNOWN or path.startswith("/") else f"{folder}/{path}"

    files = {key: list(map(whole, command[key])) for key in ("reads", "writes")}
    return command | files | {"folder": folder}


def random_line(rng):
    text, command = _simple(rng)
    commands, folder = [command], rng.choice(FOLDERS) if rng.random() < 0.1 else None
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
        more, command = _simple(rng)
        text += (" && " if folder else rng.choice(JOINTS)) + more
        commands.append(command)
    if folder:
        text = f"cd {folder} && {text}"
    if rng.random() < 0.15:
        return Line(rng.choice(NOT_UNDERSTOOD).replace("LINE", text))
    line = Line(f"( {text} )" if rng.random() < 0.1 else text)
    line.commands, line.folder = commands, folder
    return line


def _simple(rng):
    """One command, as it is spelt and as it is read."""
    name = rng.choice([*ROWS, "cat", "frob"])
    known, reads = ROWS.get(name, (["-n"], False))
    options = [each for each in known if rng.random() < 0.3]
    operands = [] if reads is None else [rng.choice(FILES) for _ in range(rng.choice([1, 1, 2]))]
    first, assignments = name.split(), rng.choice([[]] * 10 + [["CI=1"], ["PATH=x"]])
    if reads and rng.random() < 0.1:
        options.append("--frob")
    if name == "frob" or "--frob" in options or "PATH=x" in assignments:
        name, operands, first = UNKNOWN, first[1:] + operands, first[:1]
    command = _described(name, first, options, operands)
    if len(options) == 2 and name in ("cat", "wc") and rng.random() < 0.5:
        command["words"][1:3] = [options[0] + options[1][1:]]
        command["text"] = " ".join(command["words"])
    command["assignments"] = assignments
    if name is UNKNOWN:
        command |= {"reads": [UNKNOWN], "writes": [UNKNOWN]}
        command |= {"program": UNKNOWN} if assignments else {}
    elif reads:
        command["reads"] += operands
    spelt = assignments + [_spelt(rng, word) for word in command["words"]]
    if operator := rng.choice([None] * 8 + ["<", ">", ">>", "&>"]):
        target = rng.choice(FILES)
        command["redirections"].append({"operator": operator, "target": target})
        command["reads" if operator == "<" else "writes"].append(target)
        spelt.append(operator + rng.choice(["", " "]) + _spelt(rng, target))
    return rng.choice([" ", " ", "  ", "\t"]).join(spelt), command


def _described(name, first, options, operands):
    words = first + options + operands
    spoken = {"name": name, "program": words[0], "words": words, "text": " ".join(words)}
    empty = {key: [] for key in ("assignments", "redirections", "reads", "writes")}
    return spoken | empty | {"options": options, "operands": operands}


def _spelt(rng, word):
    if not any(each in word for each in " ;$'") and rng.random() < 0.85:
        return word
    match rng.randrange(3):
        case 0:
            return "'" + word.replace("'", "'\\''") + "'"
        case 1:
            return '"' + word.replace("$", "\\$") + '"'
    return "".join(f"\\{each}" if each in " ;$'" else each for each in word)
