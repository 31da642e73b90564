"""`--data` at the command line."""

from capgate_kg.cli.app import COMMANDS, load_command


def test_every_command_that_takes_a_policy_takes_data():
    commands = [load_command(name) for name in COMMANDS]
    commands += [each for group in commands for each in getattr(group, "commands", {}).values()]
    options = {each.name: {name for p in each.params for name in p.opts} for each in commands}
    assert "-p" in options["authorize"]
    assert [name for name, has in options.items() if "-p" in has and "--data" not in has] == []
