"""Run a function in a forked process, under a deadline, so that its crash or hang cannot take hangdoc with it."""

import gc
import logging
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn, TypeVar, cast

from hangdoc.capture.clock import keep_time
from hangdoc.capture.own_processes import end_family, new_mark, own_child
from hangdoc.capture.tools import ToolFailed, logged
from hangdoc.linux import user_files
from hangdoc.linux.system_calls import die_with_parent

Result = TypeVar("Result")

log = logging.getLogger(__name__)

_CALL_FORK = compile("fork()", __file__, "eval")


def run_forked(
    description: str, work: Callable[[], Result], deadline: float, meanwhile: Callable[[], object] | None = None
) -> Result:
    """Return what `work` returns in a forked process. Raises ToolFailed if that fails, dies or overruns.

    `description` names the work in the log. Other threads may be running, so `work` must not print, nor take a lock
    that they use. `meanwhile` is called in this process while the other works.
    """
    parent, mark = os.getpid(), new_mark()
    user_files.set_aside_the_dead()
    with logged(log, description), ExitStack() as cleanup:
        try:
            reader, writer = os.pipe()
            cleanup.callback(os.close, reader)
            with open(writer, "wb") as out:
                if not (pid := _fork_without_warning()):
                    _serve(work, reader, out, parent, mark, deadline)
        except OSError as error:
            raise ToolFailed(f"hangdoc could not start a process: {error.strerror}") from None
        cleanup.callback(_reap, pid)
        child = own_child(pid)
        try:
            if meanwhile:
                meanwhile()
            result, failure = pickle.loads(_read_until(reader, time.monotonic() + deadline))
        except BaseException as error:
            end_family(child, mark, [reader])
            if isinstance(error, EOFError | pickle.UnpicklingError):
                raise ToolFailed("the process that hangdoc started for it died or ran out of time") from None
            raise
        if failure:
            raise ToolFailed(failure)
    return cast(Result, result)


def _fork_without_warning() -> int:
    """Call os.fork, without the warning about threads that Python 3.12 and later give. See `_forget_other_threads`.

    `warn_about_fork_with_threads` in CPython's posixmodule.c only counts the threads and warns in the name of the
    calling module. `warn_explicit` in _warnings.c drops a warning whose module is named None before it reads any
    filter. So no filter has to change, which could not be done for one thread alone.
    """
    return int(eval(_CALL_FORK, {"__name__": None, "fork": os.fork}))


def _forget_other_threads() -> None:
    """Keep the child from waiting for a lock that a thread of the parent held at the fork.

    The C library renews its locks for malloc and dlopen in a child, and Python renews the GIL, the global import lock
    and the locks of `logging`. The work only reads /proc, traces and computes, and `os._exit` flushes no stream. That
    leaves the three ways below to reach another thread's lock. Were there a fourth, the deadline would end the child.
    """
    # A finaliser of the parent's garbage may do anything.
    gc.disable()
    # A log handler would need the lock of its stream's buffer, which is not renewed.
    logging.disable()
    # Nor is the lock of a module that is being imported. The child imports such a module afresh if it needs it.
    module_locks = getattr(sys.modules.get("_frozen_importlib"), "_module_locks", {})
    for name in list(module_locks):
        if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
            del sys.modules[name]
    module_locks.clear()


def _serve(work: Callable[[], object], reader: int, out: BinaryIO, parent: int, mark: str, deadline: float) -> NoReturn:
    """Run the work in the child, write its result or its failure to `out`, and exit."""
    try:
        die_with_parent(parent)
        os.setpgid(0, 0)  # Ctrl-Z must not stop a tracer.
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGALRM})
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # It keeps its own deadline too, since its parent may be stopped.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, deadline)
        _forget_other_threads()
        # `end_family` knows what the work starts by the mark, or by its holding the pipe's writing end alone.
        os.environ[mark] = "1"
        os.close(reader)
        try:
            outcome = work(), ""
        except Exception as error:
            outcome = None, str(error) if isinstance(error, ToolFailed) else f"{type(error).__name__}: {error}"
        pickle.dump(outcome, out)
        out.close()
    finally:
        os._exit(0)


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):  # Where SIGCHLD is ignored, the kernel has reaped it.
        os.waitpid(pid, 0)


def _read_until(fd: int, deadline: float) -> bytearray:
    data, poll = bytearray(), select.poll()
    poll.register(fd)
    while True:
        left = max(0.0, deadline - time.monotonic())
        is_ready = poll.poll(min(left, 1) * 1000)
        keep_time()
        if is_ready and (part := os.read(fd, 1 << 20)):
            data += part
        elif is_ready or not left:
            return data
