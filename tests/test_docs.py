"""Runs what the docs show, each page from top to bottom in a folder that holds a copy of data/.

A `console` block runs in one shell a page, on a terminal, and its output must match (`…` matches
anything). A `python` block runs in one namespace a page. A `title="NAME"` block is saved first.
"""

import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import textwrap
import tty
import types
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support import DATA, ROOT

PAGES = [ROOT / f"{name}.md" for name in ("README", "SKILL", "CHANGELOG")]
PAGES += sorted((ROOT / "docs").glob("*.md"))
FENCE = re.compile(r"^ *(?P<mark>`{3,})(?P<info>.*)\n(?P<body>(?:.*\n)*?) *(?P=mark) *$", re.M)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.M)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Shell:
    """One bash, so that `export`, `cd` and `$?` carry over, writing to a terminal."""

    END = b"\0end of command\0"

    def __init__(self):
        self.screen, terminal = pty.openpty()
        tty.setraw(terminal)
        self.process = subprocess.Popen(
            ["bash"],
            stdin=subprocess.PIPE,
            stdout=terminal,
            stderr=terminal,
            start_new_session=True,
        )
        os.close(terminal)

    def run(self, command):
        script = (
            f'(exit "${{_status:-0}}"); eval {shlex.quote(command)} </dev/null; _status=$?\n'
            "printf '\\0end of command\\0'\n"
        )
        self.process.stdin.write(script.encode())
        self.process.stdin.flush()
        output = b""
        while self.END not in output:
            chunk = os.read(self.screen, 65536)
            assert chunk, f"the shell ended during {command}"
            output += chunk
        return output.replace(self.END, b"").decode()

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        os.close(self.screen)


def tidy(text):
    return "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())


def matches(shown, output):
    pattern = re.sub(r"(?m)^…\\\n", "(?:.*\n)?", re.escape(tidy(shown))).replace("…", ".*?")
    return re.fullmatch(pattern, tidy(output), re.DOTALL) is not None


def run_page(text, name, shell, namespace):
    for block in FENCE.finditer(text):
        line = text.count("\n", 0, block.start("body"))
        body, language = textwrap.dedent(block["body"]), block["info"].partition(" ")[0]
        if title := re.search(r'title="([^"]+)"', block["info"]):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(body, encoding="utf-8")
        if language == "python":
            exec(compile("\n" * line + body, name, "exec"), namespace)
        elif language == "console":
            before, *parts = COMMAND.split(body)
            assert not before.strip(), f"{name}:{line}: a console block starts with a $ line"
            for command, shown in zip(parts[::2], parts[1::2], strict=True):
                output = shell.run(command)
                assert matches(shown, output), (
                    f"{name}:{line}: $ {command}\n--- shown\n{shown}--- printed\n{output}"
                )


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """Runs a page's text as somebody would who has just installed the package."""
    scripts = sysconfig.get_path("scripts")
    assert shutil.which("capgate-kg", path=scripts), "install the package first"
    shutil.copytree(DATA, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", scripts, prepend=os.pathsep)
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("NO_COLOR", "1")
    module = types.ModuleType("doc_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    shell = Shell()
    yield lambda text, name="page": run_page(text, name, shell, vars(module))
    shell.close()


@each_page
def test_examples_do_what_the_page_shows(page, reader):
    reader(page.read_text(encoding="utf-8"), str(page))


@each_page
def test_relative_links_lead_somewhere(page):
    broken = []
    for path, anchor in LINK.findall(re.sub(r"`[^`\n]*`", "", prose_of(page))):
        target = page.parent / unquote(path) if path else page
        has_headings = target.suffix == ".md"
        if not target.exists() or (anchor and has_headings and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readmes_index_leads_to_every_page():
    readme = ROOT / "README.md"
    index = prose_of(readme).partition("\n## Documentation\n")[2]
    assert set(PAGES) - {ROOT / path for path, _ in LINK.findall(index)} == {readme}


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "text",
    [
        "```console\n$ echo allow\ndeny\n```\n",
        "```console\n$ echo allow\n```\n",
        "```console\n$ echo allow\n…\ndeny\n```\n",
        "```console\n$ false\n$ echo $?\n0\n```\n",
        "1. A step:\n\n   ```python\n   assert False\n   ```\n",
    ],
)
def test_a_wrong_example_fails(reader, text):
    with pytest.raises(AssertionError):
        reader(text)
