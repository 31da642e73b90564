from capgate_kg.syntax.commands import CommandSet, split_command


def test_operands_of_several_lengths():
    commands = CommandSet(["git status", "ls"])
    assert [commands.matches(each) for each in ("ls a", "git status", "git a")] == [1, 1, 0]


def test_only_double_quotes_have_escapes():
    assert split_command(r"""x "a\"\\\b" 'a\"\\' """) == ("x", r'a"\\b', r"a\"\\")
