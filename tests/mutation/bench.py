"""Runs collected tests again and again in one process, with nothing left over between runs."""

import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from _pytest.runner import runtestprotocol

from tests.support import ROOT

_LONGEST_SECONDS = 60


class Hung(BaseException):
    """Not an Exception, which a condition would catch."""


class Trace(NamedTuple):
    lines: set[tuple[str, int]]
    seconds: float


class Bench:
    def __init__(self, session, modules):
        self._session = session
        self._files = {module.__file__ for module in modules}
        values = (value for module in modules for value in vars(module).values())
        self._memos = [value for value in values if hasattr(value, "cache_clear")]
        self._scratch = ROOT / "scratch"
        self.failure = None
        self.traces = {}
        session.config._tmp_path_factory.mktemp = self._folder
        session.config.pluginmanager.register(self)
        signal.signal(signal.SIGPROF, _interrupt)
        threading.excepthook = lambda _: None  # What a mutant breaks there is only noise.

    def trace(self, item):
        """Note which lines a test runs, and its CPU time. False if it fails."""
        lines, start = set(), time.process_time()

        def note(frame, _event, _argument):
            if frame.f_code.co_filename not in self._files:
                return None
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return note

        sys.settrace(note)
        failed = self.first_to_fail([item])
        sys.settrace(None)
        self.traces[item] = Trace(lines, time.process_time() - start)
        return failed is None

    def first_to_fail(self, items):
        self.failure = None
        for memo in self._memos:
            memo.cache_clear()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        for item, following in zip(items, [*items[1:], None], strict=False):
            limit = 1 + 5 * self.traces[item].seconds if item in self.traces else _LONGEST_SECONDS
            signal.setitimer(signal.ITIMER_PROF, limit)
            runtestprotocol(item, log=False, nextitem=following)
            signal.setitimer(signal.ITIMER_PROF, 0)
            if self.failure is not None:
                self._session._setupstate.teardown_exact(None)
                return item
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception):
            self.failure = self.failure or call.excinfo.type
            call.excinfo = None  # Formatting a traceback takes longer than most tests.

    def _folder(self, name, numbered=True):
        # One cache for all runs, so that each policy goes through SHACL once.
        return ROOT / name if name == "cache" else Path(tempfile.mkdtemp(dir=self._scratch))


def _interrupt(*_):
    raise Hung
