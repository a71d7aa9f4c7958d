"""Run a function in a forked process, under a deadline, so that its crash or its hang cannot harm the watcher."""

import os
import pickle
import select
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn, TypeVar, cast

from hangdoc.capture.tools import ToolFailed
from hangdoc.linux.system_calls import die_with_parent

Result = TypeVar("Result")


def run_forked(work: Callable[[], Result], deadline: float) -> Result:
    """Run `work` in a forked process. Raises ToolFailed if that fails, dies or overruns."""
    parent = os.getpid()
    with ExitStack() as cleanup:
        try:
            reader, writer = os.pipe()
            cleanup.callback(os.close, reader)
            with open(writer, "wb") as out:
                if not (child := os.fork()):
                    _serve(work, out, parent, deadline)
        except OSError as error:
            raise ToolFailed(f"hangdoc could not start a process: {error.strerror}") from None
        cleanup.callback(_end, child)
        try:
            result, failure = pickle.loads(_read_until(reader, time.monotonic() + deadline))
        except (EOFError, pickle.UnpicklingError):
            raise ToolFailed("the process that hangdoc started for it died or ran out of time") from None
    if failure:
        raise ToolFailed(failure)
    return cast(Result, result)


def _serve(work: Callable[[], object], out: BinaryIO, parent: int, deadline: float) -> NoReturn:
    try:
        die_with_parent(parent)
        os.setpgid(0, 0)  # Ctrl-Z must not stop a tracer.
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGALRM})
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # It keeps its own deadline too, since its parent may be stopped.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, deadline)
        try:
            outcome = work(), ""
        except Exception as error:
            outcome = None, str(error) if isinstance(error, ToolFailed) else f"{type(error).__name__}: {error}"
        pickle.dump(outcome, out)
        out.close()
    finally:
        os._exit(0)


def _end(child: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # Where SIGCHLD is ignored, the kernel has reaped it.
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _read_until(fd: int, deadline: float) -> bytearray:
    data, poll = bytearray(), select.poll()
    poll.register(fd)
    while poll.poll(max(0, deadline - time.monotonic()) * 1000) and (part := os.read(fd, 1 << 20)):
        data += part
    return data
