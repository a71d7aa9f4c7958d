"""The side of `hangdoc.guard()` that runs in the job: the hook, the limit, and an explanation where the user looks."""

import atexit
import os
import subprocess
import sys
from typing import Any

import hangdoc
from hangdoc.formats.units import parse_duration
from hangdoc.hook import _hangdoc_hook as hook
from hangdoc.linux.access import needs_consent
from hangdoc.linux.system_calls import PR_SET_PTRACER, prctl
from hangdoc.model.errors import HangdocError
from hangdoc.modes import launch, memory_limit
from hangdoc.watch.settings import Settings


class Guard(hook.Hook):
    """A hook that also prints an explanation of each memory failure.

    The job prints it itself, since the watcher's output reaches neither a notebook nor a closed terminal.
    """

    _unsaid: tuple[dict[str, Any], dict[str, Any]] | None = None

    def list_memory(self, error: BaseException | None) -> dict[str, Any]:
        listing = super().list_memory(error)
        if error is not None:
            self._unsaid = hook.describe(error), listing
        return listing

    def explain(self, *_: object) -> None:
        unsaid, self._unsaid = self._unsaid, None
        if unsaid:
            with hook.Unlimited():
                print(_explanation(*unsaid), file=sys.stderr, flush=True)

    def survived(self, error: BaseException | None) -> None:
        if hook.is_shortage(error):
            self.list_memory(error)
            self.explain()

    def after_cell(self, result: Any) -> None:
        hook.quietly(self.survived, (result and result.error_in_exec,))

    def after_traceback(self, _: object) -> None:
        if hasattr(sys, "ps1") and not self._unsaid:
            self.survived(getattr(sys, "last_value", None))
        self.explain()

    def _thread_died(self) -> None:
        super()._thread_died()
        self.explain()

    def _exit_at_once(self, status: int) -> None:
        super()._exit_at_once(status)
        self.explain()


_guard: Guard | None = None


def guard(limit: int | str | None, stall: float | str, kill: bool, out: str | os.PathLike[str]) -> None:
    global _guard
    settings = Settings(stall=parse_duration(str(stall)), kill=kill, out=os.path.abspath(out))
    if not settings.stall:
        raise ValueError("stall must be longer than 0")
    size = None if limit is None else _size(memory_limit.parse(str(limit)))
    if not _guard:
        _guard = _start(settings)
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if shell:
            shell.events.register("post_run_cell", _guard.after_cell)
    if size:
        memory_limit.apply(size)


def _size(limit: int | str) -> int:
    used = memory_limit.in_use()
    if isinstance(limit, str):
        return used + memory_limit.room()
    if limit <= used:
        raise ValueError(f"memory_limit must be more than the {used >> 20} MiB that this process has already")
    return limit


def _start(settings: Settings) -> Guard:
    if "_hangdoc_hook" in sys.modules and hook.VARIABLE in os.environ:
        return Guard(*map(int, os.environ[hook.VARIABLE].split(":")))  # `hangdoc run` watches already.
    reader, writer = launch.open_hook_pipe()
    try:
        started = Guard(_start_watcher(settings, reader, writer), reader, os.fstat(reader).st_ino, needs_consent())
    finally:
        os.close(reader)
        os.close(writer)
    atexit.register(hook.quietly, started.explain)
    started.install()
    hook._Watched(sys, "excepthook", after=started.after_traceback)
    return started


def _start_watcher(settings: Settings, reader: int, writer: int) -> int:
    """Return the watcher's PID once it watches. It is no child of the job, so that the job's waits stay the same."""
    options = (os.getpid(), reader, settings.stall, int(settings.kill), settings.out)
    home = os.path.dirname(os.path.abspath(hangdoc.__path__[0]))
    # The job's folder stays off the path: a `signal.py` of its own must not become the watcher's.
    program = f"import sys; sys.path[0] = {home!r}; from hangdoc.modes.guard.watcher import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", program, *map(str, options)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=(reader, writer),
        start_new_session=True,
    ) as starter:
        assert starter.stdout
        if not (said := starter.stdout.readline().strip()).isdigit():
            raise HangdocError(f"the watcher did not start under {sys.executable}; its error is on standard error")
        prctl(PR_SET_PTRACER, int(said))
    return int(said)


def _explanation(facts: dict[str, Any], listed: dict[str, Any]) -> str:
    import msgspec

    from hangdoc.diagnose.oom import causes, shortage
    from hangdoc.diagnose.threads.stacks import users_line
    from hangdoc.model.memory import Listing, OomEvent
    from hangdoc.model.snapshot import Frame, Snapshot
    from hangdoc.parse.oom.log import read_failure
    from hangdoc.report.memory import indented
    from hangdoc.report.summary import plain

    line = users_line(os.getpid(), [Frame("python", *place) for place in facts["frames"]])
    event = msgspec.structs.replace(read_failure(facts["failure"]) or OomEvent("error"), asked_at=line)
    event = shortage.with_listing(event, msgspec.convert(listed, Listing))
    (finding,) = causes.explain([event])
    lines = [f"hangdoc: {finding.summary}", *indented(Snapshot(oom=(event,))), f"  {finding.remedy}"]
    return "\n".join(map(plain, lines))
