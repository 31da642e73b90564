"""When a line is understood, bash runs exactly its commands, with those words, in those folders.

CAPGATE_SHELL_LINES sets how many random lines are tried. Bash finds only stubs that record their
words, and no piece of a line can lead out of the temporary folder.
"""

import glob
import os
import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from capgate_kg.shell.reading import read_line
from capgate_kg.shell.words import Machine

BASH = shutil.which("bash")
LINES = int(os.environ.get("CAPGATE_SHELL_LINES", "2500"))
STUB = """#!{bash}
printf -v record '%s\\37' "$PWD" "${{V-}}" "${{0##*/}}" "$@"
printf '%s\\36' "$record" > {log}/$$
[ "${{0##*/}}" = cat ] && [ $# = 0 ] && while IFS= read -r line; do printf '%s\\n' "$line"; done
exit {status}
"""
PROGRAMS = ["ok", "ok", "wc", "no", "V=1 ok", "V='a b' no", "'o'k", "\\ok", "cd sub", "cd gone"]
WORDS = [
    *("a", "-x", "--k=v", "'a b'", '"a b"', "a\\ b", "''", '""', "'$a'", '"\\$a"', '"a\\b"', "2"),
    *("*.py", "'*'.py", "s*/*", "\\*", "~", "~/a", "a~1", "@{1}", "{}", "a#b", "é", '"a\nb"', "!"),
    *('"a$"', "\\;", "a=b", "'\\'", '"\'"', "\\\n", "\"$(cat <<'E'\nx $a `ok`\n\nE\n)\""),
    *(">out", "2>&1", ">>out", "<a.py", "&>out", "2> out", ">&2"),
]
JOINTS = [" && ", " || ", "; ", " | ", "\n", " & ", "&&", ";", "|", " # c\n", " |& ", " &&\n"]
NOISE = [
    *" \t\n\r\\'\"`$#;&|<>(){}[]*?~=!-,:0\xa0",
    *("$(ok)", "`ok`", "$'a'", '$"a"', "\\\n", "${V}", "{a,b}", "<(ok)", "<<'E'\n", "\nE\n", "ok"),
    *("<<E\n", "E", "\\ ", "((", " #"),
]


def random_line(rng):
    def command():
        program = rng.choice(PROGRAMS)
        words = [] if program.startswith("cd") else rng.choices(WORDS, k=rng.randrange(4))
        return " ".join([program, *words])

    line = command()
    for _ in range(rng.randrange(4)):
        line = f"({line})" if rng.random() < 0.15 else line
        line += rng.choice(JOINTS) + command()
    if rng.random() < 0.15:
        line += " <<'E'" + rng.choice(["", " | ok", " >out", " && no"]) + "\n$(ok)\n E\nE\nok"
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        at = rng.randrange(len(line) + 1)
        line = line[:at] + rng.choice(NOISE) + line[at + rng.randrange(2) :]
    return line


def matches(folder, pattern):
    return sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207


def is_confined(commands):
    """Whether it names only the stubs, and no absolute path that noise has made."""
    return all(
        (each.words[0].text in ("ok", "no", "wc", "cat", "cd"))
        and not any(path.startswith("/") for _, path in each.redirections)
        and each.folder.count("/work") == 1
        for each in commands
    )


def run_bash(text, work, stubs):
    """Returns once background commands have ended too: they all hold one pipe open."""
    ours, theirs = os.pipe()
    environment = {"PATH": str(stubs), "HOME": str(work), "LC_ALL": "C"}
    given = {"cwd": work, "env": environment, "input": b"", "pass_fds": [theirs]}
    done = subprocess.run([BASH, "--norc", "-c", text], capture_output=True, **given)
    os.close(theirs)
    os.read(ours, 1)
    os.close(ours)
    return done


def expected(command):
    assigned = [each[2:] for each in command.assignments if each.startswith("V=")]
    words = (word.text for word in command.words)
    return (os.path.normpath(command.folder), "".join(assigned[-1:]), *words)


@pytest.mark.skipif(BASH is None, reason="bash is not installed")
@pytest.mark.timeout(0 if LINES > 10_000 else 300)
def test_bash_runs_what_was_understood(tmp_path):
    stubs, log, work = (tmp_path.resolve() / name for name in ("stubs", "log", "work"))
    stubs.mkdir()
    for name in ("ok", "no", "wc", "cat"):
        (stubs / name).write_text(STUB.format(bash=BASH, log=log, status=int(name == "no")))
        (stubs / name).chmod(0o755)
    rng, tried, exact = random.Random(15), 0, 0
    for _ in range(LINES):
        if not log.exists():
            log.mkdir()
            (work / "sub").mkdir(parents=True)
            for name in ("a.py", "b c.py", ".h.py", "sub/a.py"):
                (work / name).touch()
        text = random_line(rng)
        line = read_line(text, Machine(str(work), str(work), matches))
        commands = [each.simple for each in line.commands]
        if not line.is_understood or not is_confined(commands):
            continue
        done = run_bash(text, work, stubs)
        records = (file.read_text().removesuffix("\37\36") for file in log.iterdir())
        ran = Counter(tuple(each.split("\37")) for each in records if each)
        foreseen = Counter(expected(each) for each in commands if each.words[0].text != "cd")
        assert ran <= foreseen, text
        assert b"not found" not in done.stderr and b"syntax" not in done.stderr, text
        written = {Path(path) for each in line.commands for _, path in each.files}
        made = {path for path in work.rglob("*") if path.is_file() and path.suffix != ".py"}
        assert made <= written, text
        if not (done.stderr or any(each in text for each in ("&", "||", "cd", "2>"))):
            assert ran == foreseen, text
            exact += 1
        tried += 1
        shutil.rmtree(log)
        shutil.rmtree(work)
    print(f"{tried} lines were run, {exact} of them with no branch")
    assert tried > LINES / 10 and exact > LINES / 100
