"""A check for observed shell lines: the commands by name, with their files, or else the line."""

import re
from collections.abc import Sequence
from typing import Any

from capgate_kg.adapters.learning.texts import either, is_writable, listed, literal, tests_for
from capgate_kg.decision.request import Request
from capgate_kg.syntax.paths import UNKNOWN

SHARED = {
    "ex:Project-File": """cg:allOf [ cg:value "@.in_project" ; cg:oneOf true ] ,
    [ cg:value "@.is_gate_file" ; cg:oneOf false ] ,
    [ cg:value "@.is_gate_code" ; cg:oneOf false ] ,
    [ cg:every "@.within[*]" ; cg:satisfies ex:Not-Hidden ]"""
}
# The name does not say what such a command does: `make test` is no evidence for `make deploy`.
_RUNS_ANY_TASK = re.compile(r".* run|make|just|(\./)?(mvn|gradle)w?")


def shell_check(name: str, path: str, calls: Sequence[Request]) -> tuple[str | None, str]:
    """The condition, and its evidence. The hook's facts are used if every call has them."""
    from capgate_kg.shell.reading import for_rules

    lines = [
        (text, call.facts or {})
        for call in calls
        if (text := (call.args or {}).get(name)) is not None
    ]
    has_hook = all(isinstance(facts.get("shell"), dict) for _, facts in lines)
    commands: list[dict[str, Any]] = []
    exact = []
    for text, facts in lines:
        found = for_rules(text, facts)["commands"]
        is_named = found is not UNKNOWN and all(each["name"] is not UNKNOWN for each in found)
        if (
            is_named
            and found
            and not any(_RUNS_ANY_TASK.fullmatch(each["name"]) for each in found)
            and (_stays_in_project(facts["shell"]) if has_hook else _names_files(found))
        ):
            commands += found
        elif is_writable(text):
            exact.append(text)
    ways = []
    if commands:
        each = literal(f"$.shell{path.removeprefix('$.args')}.commands[*].name")
        parts = [f"[ cg:every {each} ; cg:oneOf {listed(c['name'] for c in commands)} ]"]
        parts += _hook_checks(commands) if has_hook else _file_checks(path, commands)
        ways.append("[ cg:allOf " + " ,\n".join(parts) + " ]")
    if exact:
        ways.append(f"[ cg:value {literal(path)} ; cg:oneOf {listed(exact)} ]")
    evidence = f"{len(lines) - len(exact):,} lines by their commands, {len(exact):,} word for word"
    if len(ways) > 1:
        return "[ cg:anyOf " + " ,\n".join(ways) + " ]", evidence
    return ways[0] if ways else f'[ cg:value {literal(path)} ; cg:oneOf "" ]', evidence


def is_project_file(file: object) -> bool:
    """Whether ex:Project-File holds of one of the hook's files."""
    return (
        isinstance(file, dict)
        and file.get("in_project") is True
        and file.get("is_gate_file") is file.get("is_gate_code") is False
        and isinstance(file.get("within"), list)
        and "/." not in str(file["within"])
    )


def _stays_in_project(shell: dict[str, Any]) -> bool:
    files, is_complete = shell.get("files"), shell.get("is_complete") is True
    return is_complete and isinstance(files, list) and all(map(is_project_file, files))


def _hook_checks(commands: list[dict[str, Any]]) -> list[str]:
    only_reads = not any(each["writes"] for each in commands)
    unchanged = '[ cg:every "$.facts.shell.files[*].access" ; cg:noneOf "write" ]'
    return [
        '[ cg:value "$.facts.shell.is_complete" ; cg:oneOf true ]',
        '[ cg:every "$.facts.shell.files[*]" ; cg:satisfies ex:Project-File ]',
        *[unchanged] * only_reads,
    ]


def _names_files(commands: list[dict[str, Any]]) -> bool:
    """False if only the disk could tell, as for a search."""
    files = [file for each in commands for file in (*each["reads"], *each["writes"])]
    return all(map(is_writable, files))


def _file_checks(path: str, commands: list[dict[str, Any]]) -> list[str]:
    checks = []
    for access in ("folder", "reads[*]", "writes[*]"):
        at = literal(f"$.shell{path.removeprefix('$.args')}.commands[*].{access}")
        given = [each[access.removesuffix("[*]")] for each in commands]
        files = given if access == "folder" else [file for each in given for file in each]
        if tests := tests_for(files, paths=True):
            checks.append(f"[ cg:every {at} ; {either(tests)} ]")
        else:
            checks.append(f"[ cg:count {at} ; cg:atMost 0 ]")
    return checks
