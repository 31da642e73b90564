"""Runs collected tests again and again in one process, with nothing left over between runs."""

import gc
import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from _pytest.runner import runtestprotocol

from capgate_kg.policy import loading, sources, stamp
from tests.support import ROOT

_LONGEST_SECONDS = 120


class Hung(BaseException):
    """Not an Exception, which a condition would catch."""


class Bench:
    def __init__(self, session, modules, stamps):
        """`stamps` is a folder that outlives the run, so that a policy goes through SHACL once."""
        self._session, self._stamps = session, stamps
        self._files = {module.__file__ for module in modules}
        values = (value for module in modules for value in vars(module).values())
        self._memos = [value for value in values if hasattr(value, "cache_clear")]
        self._scratch = ROOT / "scratch"
        self._limits, self._is_in_a_test = {}, False
        # With this as the next test, only the session's fixtures outlive a run.
        self._next = SimpleNamespace(listchain=lambda: [session])
        self.failure = None
        self.lines = {}  # Of each test: the lines that it runs, by file.
        self.seconds = {}  # Of each test: its CPU time when it last passed.
        session.config._tmp_path_factory.mktemp = self._folder
        session.config.pluginmanager.register(self)
        signal.signal(signal.SIGPROF, _interrupt)
        signal.signal(signal.SIGALRM, _interrupt)
        threading.excepthook = lambda _: None  # What a mutant breaks there is only noise.
        sys.addaudithook(self._start_no_process)
        stamp._validator_hash = bytes

    def trace(self, test):
        """Note which lines a test runs, with no mutant in place. False if it fails."""
        lines = {file: set() for file in self._files}

        def note(frame, _event, _argument):
            if (seen := lines.get(frame.f_code.co_filename)) is None:
                return None
            seen.add(frame.f_lineno)
            return note

        loading.write_stamp = sources.write_stamp = stamp.write_stamp
        sys.settrace(note)
        has_failed = self.fails(test)
        sys.settrace(None)
        # A mutant may pass a bad policy.
        loading.write_stamp = sources.write_stamp = lambda digest: None
        self.lines[test] = {} if self.failure else {f: s for f, s in lines.items() if s}
        self._limits[test] = 1 + 5 * self.seconds.setdefault(test, 0)
        if len(self.lines) % 200 == 0:  # Or each full collection would walk all these sets.
            gc.collect()
            gc.freeze()
        return not has_failed

    def fails(self, test):
        self.failure = None
        for memo in self._memos:
            memo.cache_clear()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(exist_ok=True)
        limit, start = self._limits.get(test, _LONGEST_SECONDS), time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, limit)
            signal.setitimer(signal.ITIMER_REAL, 20 * limit)
            self._is_in_a_test = True
            runtestprotocol(test, log=False, nextitem=self._next)
        finally:
            self._is_in_a_test = False
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
        if self.failure is None:
            self.seconds[test] = time.process_time() - start
        return self.failure not in (None, pytest.skip.Exception)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo is not None:
            self.failure = self.failure or call.excinfo.type
            if not call.excinfo.errisinstance(pytest.skip.Exception):
                call.excinfo = None  # Formatting a traceback takes longer than most tests.

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        """A fixture of the session may start a server."""
        self._is_in_a_test = fixturedef.scope != "session"
        try:
            return (yield)
        finally:
            self._is_in_a_test = True

    def _start_no_process(self, event, _arguments):
        if event == "subprocess.Popen" and self._is_in_a_test:
            pytest.skip("another process would not have the mutant")

    def _folder(self, name, numbered=True):
        return self._stamps if name == "cache" else Path(tempfile.mkdtemp(dir=self._scratch))


def _interrupt(*_):
    raise Hung
