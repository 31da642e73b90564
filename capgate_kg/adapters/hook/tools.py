"""Other hosts' tools under Claude Code's names and arguments, so that one policy serves all."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias
from urllib.parse import unquote

from capgate_kg.adapters.hook.events import Event, Host
from capgate_kg.adapters.hook.targets import checked_path
from capgate_kg.errors import RequestError

MAX_CALLS = 200

_Tools: TypeAlias = Mapping[str, tuple[str, str]]
"""Claude Code's name for a tool, and its arguments: `same`, `theirs=ours`, or `dropped=`."""

_GEMINI: _Tools = {
    "run_shell_command": (
        "Bash",
        "command description is_background=run_in_background dir_path= delay_ms=",
    ),
    "read_file": ("Read", "file_path start_line=offset end_line="),
    "write_file": ("Write", "file_path content"),
    "replace": ("Edit", "file_path old_string new_string allow_multiple=replace_all instruction="),
    "list_directory": ("Glob", "dir_path=path ignore= file_filtering_options="),
    "glob": (
        "Glob",
        "pattern dir_path=path case_sensitive= respect_git_ignore= respect_gemini_ignore=",
    ),
    "grep_search": (
        "Grep",
        "pattern dir_path=path include_pattern=glob total_max_matches=head_limit "
        "exclude_pattern= names_only= max_matches_per_file=",
    ),
    "web_fetch": ("WebFetch", "prompt url"),
    "google_web_search": ("WebSearch", "query"),
    "write_todos": ("TodoWrite", "todos"),
    "update_topic": ("TodoWrite", "title summary strategic_intent"),
    "ask_user": ("AskUserQuestion", "questions"),
    "enter_plan_mode": ("EnterPlanMode", "reason="),
    "exit_plan_mode": ("ExitPlanMode", ""),
    "invoke_agent": ("Agent", "agent_name=subagent_type prompt"),
    "activate_skill": ("Skill", "name=skill"),
    "list_background_processes": ("TaskOutput", ""),
    "read_background_output": ("TaskOutput", "pid=task_id lines= delay_ms="),
}
_COPILOT: _Tools = {
    "bash": ("Bash", "command description initial_wait= mode="),
    "view": ("Read", "path=file_path view_range= forceReadLargeFiles="),
    "create": ("Write", "path=file_path file_text=content"),
    "edit": ("Edit", "path=file_path old_str=old_string new_str=new_string"),
    "grep": ("Grep", "pattern output_mode glob type -i -A -B -C -n head_limit multiline paths="),
    "glob": ("Glob", "pattern paths="),
    "web_fetch": ("WebFetch", "url max_length= start_index= raw="),
    "web_search": ("WebSearch", "query"),
    "task": ("Agent", "description prompt agent_type=subagent_type name model mode="),
    "skill": ("Skill", "skill"),
    "update_todo": ("TodoWrite", "todos"),
    "report_intent": ("TodoWrite", "intent"),
    "ask_user": ("AskUserQuestion", "question choices"),
    "read_bash": ("TaskOutput", "shellId=task_id delay="),
    "list_bash": ("TaskOutput", ""),
    "read_agent": ("TaskOutput", "agent_id=task_id wait= timeout since_turn="),
    "stop_bash": ("TaskStop", "shellId=task_id"),
}
_TOOLS: Mapping[Host, _Tools] = {
    "Gemini": _GEMINI,
    # Under Claude Code's settings, Copilot sends that host's names with its own arguments.
    "Copilot": {**{row[0]: row for row in _COPILOT.values()}, **_COPILOT, "rg": _COPILOT["grep"]},
    "Codex": {
        "view_image": ("Read", "path=file_path detail="),
        "update_plan": ("TodoWrite", "plan=todos explanation="),
        "spawn_agent": ("Agent", "message=prompt agent_type=subagent_type"),
    },
}


def translated(event: Event) -> list[Event]:
    """One call for each place that the tool works on. Raises RequestError."""
    if event.host not in _TOOLS:
        return [event]
    if event.tool == "apply_patch":
        from capgate_kg.adapters.hook.patches import calls_in

        patch = event.args.get("command", event.args.get("input"))
        calls = [event._replace(tool=tool, args=args) for tool, args in calls_in(patch)]
    elif event.tool in _TOOLS[event.host]:
        spread = {"Gemini": _as_gemini_reads, "Copilot": _as_copilot_reads}.get(event.host)
        calls = list(spread(_renamed(event), event.args)) if spread else [_renamed(event)]
    else:
        return [event]
    if not calls:
        raise RequestError("the call names no path to judge")
    if len(calls) > MAX_CALLS:
        raise RequestError(f"one call may work on at most {MAX_CALLS} files: split it")
    return calls


def _renamed(event: Event) -> Event:
    """An argument that the host ignores must not pass for one of Claude Code's, as `type` would."""
    tool, listed = _TOOLS[event.host][event.tool]
    words = [*listed.split(), "wait_for_previous="]
    names = {word.partition("=")[0]: word.rpartition("=")[2] for word in words}
    args = {names.get(k, f"{event.host.lower()}_{k}"): value for k, value in event.args.items()}
    args.pop("", None)
    if event.tool == "list_directory":
        args["pattern"] = "*"
    return event._replace(tool=tool, args=args)


def _as_copilot_reads(call: Event, given: Mapping[str, Any]) -> Iterator[Event]:
    if call.tool == "Bash" and "shellId" in given:  # That shell is wherever it last went.
        yield call._replace(cwd=None)
    elif call.tool in ("Glob", "Grep"):
        paths = given.get("paths") or "."
        for path in [*(paths if isinstance(paths, list) else [paths]), given.get("path")]:
            yield from () if path is None else [_with(call, path=path)]
    else:
        yield call


def _as_gemini_reads(call: Event, given: Mapping[str, Any]) -> Iterator[Event]:
    key = "file_path" if "file_path" in call.args else "path"
    if call.tool == "Bash" and given.get("dir_path") and call.cwd:
        for folder in _spellings(given["dir_path"]):
            yield call._replace(cwd=os.path.join(call.cwd, folder))  # noqa: PTH118
    elif call.tool == "WebFetch":
        urls = re.findall(r"\S*://\S+", f"{given.get('url', '')} {given.get('prompt', '')}")
        yield from [_with(call, url=url) for url in dict.fromkeys(urls)] or [call]
    elif call.args.get(key):
        for path in _spellings(call.args[key]):
            is_there = os.path.exists(os.path.join(call.cwd or "", path))  # noqa: PTH110, PTH118
            # Gemini would search the project for a file whose path ends so.
            if call.tool == "Edit" and not (path.startswith("/") or is_there):
                raise RequestError("there is no such file here: give replace an absolute path")
            yield _with(call, **{key: path})
    else:
        yield call


def _spellings(path: object) -> list[str]:
    """Gemini may drop a leading @, read a file: URL, and decode %2E, more than once."""
    found = [checked_path(path, "the tool")]
    for each in found:
        others = unquote(each), re.sub(r"^@[\\/]*|^file://[^/]*", "", each)
        found += [other for other in dict.fromkeys(others) if other and other not in found]
        if len(found) > MAX_CALLS:
            raise RequestError("the path has too many readings")
    return found


def _with(call: Event, **args: object) -> Event:
    return call._replace(args={**call.args, **args})
