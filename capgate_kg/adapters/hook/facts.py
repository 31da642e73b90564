"""What the hook knows of a call, as `$.facts`."""

from collections.abc import Callable
from typing import Any

from capgate_kg.adapters.hook.events import Event
from capgate_kg.adapters.hook.targets import EDITING_TOOLS, SHELL_TOOLS, Workplace, paths_of

FACTS = ("cwd", "permission_mode", "project", "shell", "target")


def facts_of(
    event: Event,
    workplace: Workplace | None,
    may_read: Callable[[str, dict[str, Any]], bool],
) -> dict[str, Any]:
    """Those of `FACTS` that are known. `may_read` says if a Read with these facts is allowed."""
    known = {"cwd": event.cwd, "permission_mode": event.mode}
    facts: dict[str, Any] = {name: value for name, value in known.items() if value is not None}
    if workplace is None:
        return facts
    facts["project"] = workplace.project
    if event.cwd is None or not (paths := paths_of(event.tool, event.args, event.cwd)):
        return facts
    target = facts["target"] = workplace.describe(paths)
    if event.tool in ("Read", "Glob"):  # They read nothing that they do not name.
        return facts
    from capgate_kg.adapters.hook.contents import Inspector, endings_of

    inspector = Inspector(workplace, lambda o: may_read(o["paths"][0], {**facts, "target": o}))
    if event.tool in SHELL_TOOLS:
        if isinstance(line := event.args.get("command"), str):
            from capgate_kg.adapters.hook.shell_facts import shell_facts  # It loads the parser.

            facts["shell"] = shell_facts(line, event.cwd, inspector)
    elif event.tool in EDITING_TOOLS and not target["is_gate_file"]:
        target["reads_are_allowed"] = inspector.allows_imports(event.args, paths)
    elif event.tool == "Grep" and not target["is_file"]:
        glob, kind = event.args.get("glob"), event.args.get("type")
        endings = endings_of("only", str(glob)) if glob else endings_of("type", str(kind))
        # A glob outranks .gitignore, and another host may search with plain grep.
        ignoring = event.host == "Claude Code" and not glob
        target["reads_are_allowed"] = inspector.allows_search(target, endings, ignoring)
    return facts
