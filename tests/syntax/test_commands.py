import contextlib
import random
import subprocess

import pytest

from capgate_kg.syntax.commands import CommandSet, check_command, split_command

COMMANDS = CommandSet(["git status", "ls"])


@pytest.mark.parametrize(
    "command",
    [
        *("ls", "  git   status -s ", "'git' \"sta\"tus", "\\ls a\\ b", 'ls "a;b|*{}#"', "ls a#b"),
        *("ls '$(x)`y`!z'", "ls ~/é HEAD~1 --a=b", 'ls "done!" x!', 'ls "a\\"; b"', "ls ''#"),
    ],
)
def test_starts_as_an_operand(command):
    assert COMMANDS.matches(command) is True


@pytest.mark.parametrize(
    "command",
    ["lsblk", "git", "git statuses", "git -c a=b status", "'git status'", "LS", "./ls", "sudo ls"],
)
def test_starts_otherwise(command):
    assert COMMANDS.matches(command) is False


@pytest.mark.parametrize(
    "command",
    [
        *(f"ls a{character}b" for character in ";&|<>()*?[{}$`!\n\r\t\0\x1b\xa0\u2028"),
        *(f"ls \\{character}" for character in ";&|<>()*?[$`"),
        *('ls "$x"', 'ls "`x`"', 'ls "\\$x"', 'ls "!!"', "ls $'a'", "ls '\n'", "ls\n", "ls #x"),
        *("ls 'a", 'ls "a', 'ls "a\\"', "ls \\", "ls \\'; x \\'", 'ls "\\\\"; x "\\\\"'),
        *("", "  ", "'' ls", "! ls", "A=b ls", "A+=b ls"),
    ],
)
def test_in_doubt(command):
    with pytest.raises(ValueError, match=r"quote|shell|control|program"):
        COMMANDS.matches(command)


def test_a_real_shell_finds_the_same_words():
    rng = random.Random(1)
    accepted = {}
    while len(accepted) < 1000:
        line = "show " + "".join(rng.choices("ab  ''\"\"\\\\;#!{},*=$]", k=rng.randrange(1, 10)))
        with contextlib.suppress(ValueError):
            accepted[line] = split_command(line)[1:]
    script = 'show() { for word; do printf "<%s>" "$word"; done; echo; }\n' + "\n".join(accepted)
    shell = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=True)
    expected = ["".join(f"<{word}>" for word in words) for words in accepted.values()]
    assert shell.stdout.splitlines() == expected


def test_a_long_command_causes_no_backtracking():
    with pytest.raises(ValueError, match="not closed"):
        split_command('ls "' + "a\\b" * 100_000)


@pytest.mark.parametrize("command", ["", "git *", "a && b", "cat ~/notes", "CI=1 make"])
def test_bad_operands_are_refused(command):
    with pytest.raises(ValueError, match="is not the start of a command"):
        check_command(command)


def test_operands_of_several_lengths():
    commands = CommandSet(["git status", "ls"])
    assert [commands.matches(each) for each in ("ls a", "git status", "git a")] == [1, 1, 0]


def test_only_double_quotes_have_escapes():
    assert split_command(r"""x "a\"\\\b" 'a\"\\' """) == ("x", r'a"\\b', r"a\"\\")
