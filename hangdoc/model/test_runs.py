"""What a process that runs pytest shows of itself."""

from typing import Literal

from hangdoc.model.record import Record

Phase = Literal["start", "collection", "setup", "call", "teardown", "report", "finish", "exit"]


class StartedThread(Record, frozen=True, array_like=True):
    tid: int
    test: str
    """The test that started it, or the file during whose collection that happened."""
    is_given_up: bool
    """Whether hangdoc has failed that test."""


class Stage(Record, frozen=True, omit_defaults=True):
    """Where a run of pytest stands."""

    pid: int
    serial: int
    """It rises with every change."""
    phase: Phase
    test: str = ""
    """pytest's id of the test, or of the file that is being collected."""
    wakes: int = 0
    """How many times hangdoc has failed it in this phase. A test's clean-up may hang again."""
    can_fail: bool = False
    """Whether an exception would fail this one test or file, and the run would go on."""
    can_wake: bool = True
    """Whether the handler for SIGURG is that of hangdoc's plugin."""
    has_alarm: bool = False
    """Whether the handler for SIGALRM is pytest-timeout's."""
    timers: tuple[int, ...] = ()
    """The threads of pytest-timeout."""
    threads: tuple[StartedThread, ...] = ()
    is_worker: bool = False
    """Whether it is a worker of xdist."""
    junit: str = ""
    """The JUnit file that it writes when it finishes."""
    junit_prefix: str = ""
    status: int | None = None
    """pytest's exit status, once its tests are over."""

    @property
    def is_replaceable(self) -> bool:
        """Whether xdist would go on without this process. A new worker would hang in the same collection."""
        return self.is_worker and self.phase not in ("start", "collection")


class Result(Record, frozen=True, array_like=True):
    test: str
    outcome: str
    """`passed`, `failed`, `error`, `skipped`, or a plugin's own word."""
    seconds: float
    text: str
