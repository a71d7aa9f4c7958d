"""The pytest plugin, which the hook loads into the job: it shows hangdoc which test runs, and fails one that hangs.

It starts no thread, and a healthy run costs it no system call but one for each test in a worker of xdist. hangdoc reads
what it shows from memory, since a hung process may never run again. To have a test failed, hangdoc writes an order to
a file in memory and sends SIGURG. That signal is ignored by default, so it is harmless where the handler has been lost.
"""

import os
import posix  # Tests may replace the functions of `os`, `signal` and `threading`.
import threading
from _signal import SIG_DFL, SIGALRM, SIGURG, getsignal  # type: ignore[import-not-found]
from _signal import signal as set_handler
from array import array
from ast import literal_eval
from threading import _active as LIVE_THREADS  # type: ignore[attr-defined]
from threading import enumerate as all_threads
from traceback import walk_stack

from _pytest.config import hookimpl

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

LONGEST_TEXT, MOST_THREADS = 8000, 100
START, COLLECTION, SETUP, CALL, TEARDOWN, REPORT, FINISH, EXIT = range(8)
"""The phases, in the order of `Phase` in `hangdoc/model/test_runs.py`."""

HOOK: "Any" = None
"""The hook that has loaded this file sets this."""
HEADER = array("Q", [0] * 7)
"""What `hangdoc/capture/test_runs.py` reads. Whatever changes several times in each test is a number, to save time."""
SERIAL, PHASE, WAKES, TEST, FACTS, RESULTS, RESULTS_LENGTH = range(7)
BYTES_START = bytes.__basicsize__ - 1
"""Where a `bytes` has its content, which ends with a NUL. A text is kept for as long as HEADER points to it."""
_sessions: "list[Session]" = []


@hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: "Any") -> None:
    """Follow the outermost session alone, since one that a test runs is part of that test."""
    if _sessions or threading.current_thread() is not threading.main_thread():
        return
    _sessions.append(Session(early_config.pluginmanager))
    early_config.add_cleanup(lambda: _sessions.pop().close())
    early_config.pluginmanager.register(_sessions[0], "hangdoc")
    HOOK.announce_tests(HEADER.buffer_info()[0])


def after_fork() -> None:
    """Take from a test's child the handlers that would seem able to wake it, though their signals go to pytest."""
    HOOK.exit.is_muted = False
    if _is_own(getsignal(SIGURG)):
        set_handler(SIGURG, SIG_DFL)
    if _is_time_limit(getsignal(SIGALRM)):
        set_handler(SIGALRM, SIG_DFL)


def after_new_handler(_: object) -> None:
    """A test may put a handler of its own in the place of this plugin's or pytest-timeout's, and wait for that."""
    for session in _sessions:
        session.note_handlers()


def _is_own(handler: object) -> bool:
    return isinstance(getattr(handler, "__self__", None), Session)


def _is_time_limit(handler: object) -> bool:
    return getattr(handler, "__module__", "") == "pytest_timeout"


class Session:
    def __init__(self, plugins: "Any") -> None:
        self._plugins, self._test = plugins, ""
        self._item = 0
        """The `id` of the item that was last set up. That is quicker to compare than pytest's name for it."""
        self.diagnosis = ""
        """Why the present stage has been failed, if it has."""
        self._is_worker = False
        self._thread_ids: list[int] = []
        self._starters: dict[int, str] = {}
        self._failed: set[str] = set()
        self._results = array("B")
        if getsignal(SIGURG) == SIG_DFL or _is_own(getsignal(SIGURG)):
            set_handler(SIGURG, self._obey)
        self._facts: dict[str, Any] = {}
        self.note_handlers()
        self.enter(START, "")

    def close(self) -> None:
        self._plugins = None  # The signal's handler outlives the session, and must not keep its tests alive.
        self.enter(EXIT, "")

    def enter(self, phase: int, test: "str | None" = None) -> None:
        """Begin a new stage, by default of the same test. A thread that is new by now was started in the last one."""
        HEADER[SERIAL] += 1
        HEADER[PHASE] = phase
        if self.diagnosis:
            HEADER[WAKES], self.diagnosis = 0, ""
        if len(LIVE_THREADS) != 1 or len(self._thread_ids) != 1:
            self._note_threads()
        if test is not None:
            text = test.encode("utf-8", "backslashreplace")
            HEADER[TEST] = id(text) + BYTES_START
            self._test, self._test_text = test, text
            # In a test pytest would catch a SystemExit, and the tests of a command raise thousands.
            HOOK.exit.is_muted = SETUP <= phase <= TEARDOWN

    def note_handlers(self) -> None:
        facts = {"can_wake": _is_own(getsignal(SIGURG)), "has_alarm": _is_time_limit(getsignal(SIGALRM))}
        if not facts.items() <= self._facts.items():
            self._show(**facts)

    def _note_threads(self) -> None:
        threads = all_threads()[:MOST_THREADS]
        ids = [getattr(thread, "native_id", None) or 0 for thread in threads]
        if ids != self._thread_ids:
            self._thread_ids, self._starters = ids, {each: self._starters.get(each, self._test) for each in ids}
            timers = [ids[i] for i, each in enumerate(threads) if each.name.startswith("pytest_timeout")]
            self._show(threads=self._started_threads(), timers=timers)

    def _started_threads(self) -> "list[tuple[int, str, bool]]":
        return [(tid, test, test in self._failed) for tid, test in self._starters.items() if tid and test]

    def _show(self, **facts: object) -> None:
        self._facts.update(facts)
        text = ascii(self._facts).encode()
        HEADER[FACTS] = id(text) + BYTES_START
        self._facts_text = text

    def _obey(self, _: int, frame: "FrameType | None") -> None:
        """Fail the present stage, if there is an order for it. One that comes late is for a stage that is over."""
        __tracebackhide__ = True
        for order in _orders():
            if (order["pid"], order["serial"]) == (posix.getpid(), HEADER[SERIAL]) and _would_be_caught(frame):
                if not self._failed:
                    self._plugins.register(KeptFailure(self), "hangdoc-failures")
                HEADER[SERIAL] += 1
                HEADER[WAKES] += 1
                self.diagnosis = self.diagnosis or order["text"]
                self._failed.add(self._test)
                self._show(threads=self._started_threads())
                _fail(self.diagnosis)

    def pytest_configure(self, config: "Any") -> None:
        self._is_worker = hasattr(config, "workerinput")
        self._show(is_worker=self._is_worker)
        path = getattr(config.option, "xmlpath", None)
        if path and not self._is_worker:
            path = os.path.abspath(os.path.expanduser(os.path.expandvars(path)))
            self._show(junit=path, junit_prefix=config.option.junitprefix or "")

    @hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: "Any") -> "Iterator[None]":
        outer = HEADER[PHASE], self._test
        self.enter(COLLECTION, collector.nodeid)
        yield
        self.enter(*outer)

    @hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: "Any") -> None:
        self._item = id(item)
        self.enter(SETUP, item.nodeid)
        # Some of xdist's schedulers give the test of a lost worker to another, where it would hang again.
        order = _order_to_end(item.nodeid) if self._is_worker else None
        if order:
            _fail(order["text"])

    @hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: "Any") -> None:
        self.enter(CALL, None if id(item) == self._item else item.nodeid)

    @hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: "Any") -> None:
        self.enter(TEARDOWN, None if id(item) == self._item else item.nodeid)

    @hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: "Any") -> None:
        when = report.when
        if when == "teardown" and HEADER[PHASE] == TEARDOWN:
            self.enter(REPORT)
        # Only the report of a subtest has a context, and one that has passed does not show that its test will.
        if not self._is_worker and (report.outcome != "passed" or (when == "call" and "context" not in vars(report))):
            self._note_result(report)

    def pytest_collectreport(self, report: "Any") -> None:
        if not self._is_worker and not report.passed:
            self._note_result(report)

    def _note_result(self, report: "Any") -> None:
        outcome, text = report.outcome, ""
        if outcome == "failed":
            outcome, text = outcome if report.when == "call" else "error", report.longreprtext[-LONGEST_TEXT:]
        elif outcome == "skipped" and isinstance(report.longrepr, tuple):
            text = str(report.longrepr[2])
        microseconds = int(getattr(report, "duration", 0) * 1e6)
        self._results.frombytes(f"{report.nodeid!a},{outcome!a},{microseconds}e-6,{text!a}\n".encode())
        HEADER[RESULTS], HEADER[RESULTS_LENGTH] = self._results.buffer_info()

    @hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: "Any") -> None:
        """Give the test of a worker that hangdoc has ended its diagnosis, where xdist would only say "crashed"."""
        order = _order_to_end(crashitem)
        if order:
            report.longrepr, report.when = order["text"], "call"

    @hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self, session: "Any") -> "Iterator[None]":
        self.enter(FINISH, "")
        yield
        self._show(status=int(session.exitstatus))


class KeptFailure:
    """A second plugin, which is added at the first hang, since each hook costs every test some time."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: "Any") -> None:
        """Keep the diagnosis as the failure, although the test may have caught it or failed anew in its clean-up."""
        if self._session.diagnosis:
            from _pytest._code import ExceptionInfo

            try:
                _fail(self._session.diagnosis)
            except BaseException:
                call.excinfo = ExceptionInfo.from_current()
            self._session.enter(HEADER[PHASE])  # If that was a subtest, the test goes on.


def _would_be_caught(frame: "FrameType | None") -> bool:
    """Tell whether pytest would take an exception for a failure, and not crash. A greenlet's stack shows no pytest."""
    functions = [each.f_code.co_name for each, _ in walk_stack(frame)]
    return "from_call" in functions or "wrap_session" not in functions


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
