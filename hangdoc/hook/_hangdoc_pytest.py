"""The pytest plugin, which the hook loads into the job: it shows hangdoc which test runs, and fails one that hangs.

It starts no thread, and a healthy run costs it no system call but one for each test in a worker of xdist. hangdoc reads
what it shows from memory, since a hung process may never run again. To have a test failed, hangdoc writes an order to
a file in memory and sends SIGURG. That signal is ignored by default, so it is harmless where the handler has been lost.
"""

import os
import posix  # Tests may replace the functions of `os`, `signal` and `threading`.
import signal
import threading
from _signal import SIGALRM, getsignal  # type: ignore[import-not-found]
from array import array
from ast import literal_eval
from threading import enumerate as all_threads

from _pytest.config import hookimpl

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MOST_WAKES = 3
"""A test that has hung again after this many failures, in its clean-up or by swallowing them, cannot be woken."""
LONGEST_TEXT, MOST_THREADS = 8000, 100
PHASES_THAT_CAN_FAIL = ("collection", "setup", "call", "teardown")

HOOK: "Any" = None
"""The hook that has loaded this file sets this."""
HEADER = array("Q", [0] * 4)
"""The address and the length of the stage, and then those of the results. See `hangdoc/capture/test_runs.py`."""
_sessions: "list[Session]" = []


@hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: "Any") -> None:
    """Follow the outermost session alone, since one that a test runs is part of that test."""
    if _sessions or threading.current_thread() is not threading.main_thread():
        return
    _sessions.append(Session())
    early_config.add_cleanup(lambda: _sessions.pop().enter("exit"))
    early_config.pluginmanager.register(_sessions[0], "hangdoc")
    HOOK.announce_tests(HEADER.buffer_info()[0])


class Session:
    def __init__(self) -> None:
        self._test, self._serial, self._wakes, self._phase = "", 0, 0, "start"
        self._diagnosis = ""
        self._is_worker = False
        self._facts: dict[str, Any] = {}
        self._thread_ids: list[int] = []
        self._starters: dict[int, str] = {}
        self._failed: set[str] = set()
        self._results = array("B")
        self._has_handler = signal.getsignal(signal.SIGURG) == signal.SIG_DFL or bool(HEADER[0])
        if self._has_handler:
            signal.signal(signal.SIGURG, self._obey)
        self.enter("start")

    def enter(self, phase: str, test: str = "") -> None:
        """Begin a new stage. A thread that is new by now was started in the last one."""
        threads = all_threads()[:MOST_THREADS]
        ids = [getattr(thread, "native_id", None) or 0 for thread in threads]
        if ids != self._thread_ids:
            self._thread_ids, self._starters = ids, {each: self._starters.get(each, self._test) for each in ids}
            self._note_threads()
            self._facts["timers"] = [ids[i] for i, each in enumerate(threads) if each.name.startswith("pytest_timeout")]
        self._phase, self._test, self._wakes, self._diagnosis = phase, test, 0, ""
        self._show()

    def _note_threads(self) -> None:
        starters = self._starters.items()
        self._facts["threads"] = [(tid, test, test in self._failed) for tid, test in starters if tid and test]

    def _show(self) -> None:
        self._serial += 1
        can_fail = self._has_handler and self._phase in PHASES_THAT_CAN_FAIL and self._wakes < MOST_WAKES
        has_alarm = getattr(getsignal(SIGALRM), "__module__", "") == "pytest_timeout"
        stage = (self._serial, self._phase, self._test, self._wakes, can_fail, has_alarm, self._facts)
        self._stage = array("B", ascii(stage).encode())
        HEADER[0], HEADER[1] = self._stage.buffer_info()

    def _obey(self, *_: object) -> None:
        """Fail the present stage, if there is an order for it. One that comes late is for a stage that is over."""
        __tracebackhide__ = True
        for order in _orders():
            if (order["pid"], order["serial"]) == (posix.getpid(), self._serial):
                self._wakes += 1
                self._diagnosis = self._diagnosis or order["text"]
                self._failed.add(self._test)
                self._note_threads()
                self._show()
                _fail(self._diagnosis)

    def pytest_configure(self, config: "Any") -> None:
        self._is_worker = self._facts["is_worker"] = hasattr(config, "workerinput")
        path = getattr(config.option, "xmlpath", None)
        if path and not self._is_worker:
            self._facts["junit"] = os.path.abspath(os.path.expanduser(os.path.expandvars(path)))
            self._facts["junit_prefix"] = config.option.junitprefix or ""

    @hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: "Any") -> "Iterator[None]":
        outer = self._phase, self._test
        self.enter("collection", collector.nodeid)
        yield
        self.enter(*outer)

    @hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: "Any") -> None:
        self.enter("setup", item.nodeid)
        # Some of xdist's schedulers give the test of a lost worker to another, where it would hang again.
        order = _order_to_end(item.nodeid) if self._is_worker else None
        if order:
            _fail(order["text"])

    @hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: "Any") -> None:
        self.enter("call", item.nodeid)

    @hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: "Any") -> None:
        self.enter("teardown", item.nodeid)

    @hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: "Any", call: "Any") -> None:
        """Keep the diagnosis as the failure, although the test may have caught it or failed anew in its clean-up."""
        if self._diagnosis:
            from _pytest._code import ExceptionInfo

            try:
                _fail(self._diagnosis)
            except BaseException:
                call.excinfo = ExceptionInfo.from_current()
        self.enter("report", item.nodeid)

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if not self._is_worker and (report.when == "call" or not report.passed):
            self._note_result(report)

    def pytest_collectreport(self, report: "Any") -> None:
        if not self._is_worker and not report.passed:
            self._note_result(report)

    def _note_result(self, report: "Any") -> None:
        outcome = "error" if report.failed and report.when != "call" else report.outcome
        text = report.longreprtext[-LONGEST_TEXT:] if report.failed else ""
        if report.skipped and isinstance(report.longrepr, tuple):
            text = str(report.longrepr[2])
        seconds = float(getattr(report, "duration", 0))
        self._results.frombytes(ascii((report.nodeid, outcome, seconds, text)).encode() + b"\n")
        HEADER[2], HEADER[3] = self._results.buffer_info()

    @hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: "Any") -> None:
        """Give the test of a worker that hangdoc has ended its diagnosis, where xdist would only say "crashed"."""
        order = _order_to_end(crashitem)
        if order:
            report.longrepr, report.when = order["text"], "call"

    @hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self, session: "Any") -> "Iterator[None]":
        self.enter("finish")
        yield
        self._facts["status"] = int(session.exitstatus)


def _fail(diagnosis: str) -> None:
    __tracebackhide__ = True
    from _pytest.outcomes import Failed

    raise Failed(diagnosis, pytrace=False) from None


def _order_to_end(test: str) -> "dict[str, Any] | None":
    return next((order for order in _orders() if order["ends"] and order["test"] == test), None)


def _orders() -> "list[dict[str, Any]]":
    """Return the orders that have been written in full, or none if `hangdoc run` has gone."""
    try:
        lines = HOOK.read_orders().split(b"\n")[:-1]
        return [literal_eval(line.decode()) for line in lines]
    except (OSError, ValueError, SyntaxError):
        return []
