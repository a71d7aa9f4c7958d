"""Start processes of hangdoc's own so that one which overruns can be ended with all its descendants."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from stat import S_ISFIFO, S_IWUSR
from typing import Any

from hangdoc.linux import deadline, procfs, user_files
from hangdoc.linux.signals import send

TIME_TO_DIE = 1.0
TIME_TO_STOP = 1.0
TIME_TO_START = 10.0
POLL = 0.001
VFORK_KEEPS_THE_GIL = sys.version_info < (3, 11, 6)
"""Whether a child that is stuck before its exec would stop every thread of hangdoc (CPython's issue 104372)."""


class MarkedProcess(subprocess.Popen[bytes]):
    """A Popen whose descendants inherit a variable by which `end_with_descendants` finds them, wherever they go."""

    def __init__(self, command: str | list[str], env: Mapping[str, str], **options: Any) -> None:
        self.mark = new_mark()
        self._given_up = False
        options["env"] = {**env, self.mark: "1"}
        user_files.set_aside_the_dead()
        if not user_files.holds_any():
            self._start(command, options)
            return
        # A file system can still die between that trial and the moment at which the new process closes its files.
        if VFORK_KEEPS_THE_GIL and not options.get("preexec_fn"):
            options["preexec_fn"] = _do_nothing  # With one, subprocess makes a whole fork.
        try:
            deadline.within(TIME_TO_START, self.mark, partial(self._start, command, options))
        except BaseException:
            self._given_up = True
            raise

    def _start(self, command: str | list[str], options: dict[str, Any]) -> None:
        super().__init__(command, **options)
        self.identity = own_child(self.pid)
        if self._given_up:
            end_with_descendants(self)


def _do_nothing() -> None:
    pass


def end_with_descendants(process: "subprocess.Popen[Any]", patience: float = TIME_TO_DIE) -> None:
    """Kill a process and its descendants, close its pipes, and wait up to `patience` seconds to reap it.

    Call it before `poll` or `wait` has reaped the process: until then its PID still names its session and its group.
    A descendant that has left both, lost its parent and closed the pipes is found only if this is a MarkedProcess.
    """
    if isinstance(process, MarkedProcess):
        root, mark = process.identity, process.mark
    else:
        root, mark = own_child(process.pid) if process.returncode is None else None, None
    outputs = [stream.fileno() for stream in (process.stdout, process.stderr) if stream and not stream.closed]
    end_family(root, mark, outputs)
    for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
        with suppress(BrokenPipeError):
            stream.close()
    with suppress(subprocess.TimeoutExpired):  # A process in state D cannot die yet.
        process.wait(patience)


def new_mark() -> str:
    """Return the name of an environment variable that no process has yet."""
    return f"HANGDOC_TOOL_{os.urandom(8).hex()}"


def own_child(pid: int) -> procfs.Identity | None:
    """Return the identity of a child of this process, or None if it has been reaped."""
    found = procfs.stat(pid)
    return found.identity if found and found.ppid == os.getpid() else None


def end_family(root: procfs.Identity | None, mark: str | None, outputs: Sequence[int]) -> None:
    """Kill a child and its descendants. `outputs` are the caller's ends of the pipes that the child writes to.

    All are stopped before any is killed, since the death of a parent would hide a child that it had just started.
    """
    pipes = {f"pipe:[{status.st_ino}]" for status in map(os.fstat, outputs) if S_ISFIFO(status.st_mode)}
    oldest = root or procfs.stat(os.getpid())
    since = oldest.started if oldest else 0
    family: list[procfs.Identity] = []
    stopping: list[procfs.Identity] = []
    found = [root] if root else []
    give_up_at = time.monotonic() + TIME_TO_STOP
    try:
        while True:
            family += found
            stopping += [process for process in found if send(process, signal.SIGSTOP)]
            # A process that has not stopped yet may be in the middle of a fork.
            while any(map(_may_run, stopping)) and time.monotonic() < give_up_at:
                time.sleep(POLL)
            overdue = time.monotonic() >= give_up_at
            found = _more_of(family, since, mark, pipes)
            if overdue or not found:
                break
    finally:
        # Children go first. When a parent dies, the kernel may continue the stopped groups that it leaves.
        for process in reversed([*family, *found]):
            send(process, signal.SIGKILL)


def _may_run(process: procfs.Identity) -> bool:
    found = procfs.stat(process.pid)
    return found is not None and found.identity == process and found.state in "RS"


def _more_of(family: list[procfs.Identity], since: int, mark: str | None, pipes: set[str]) -> list[procfs.Identity]:
    """Return the processes started at or after the tick `since` that belong to the family and are not yet in it."""
    recent = [stat for stat in map(procfs.stat, procfs.numbers("/proc")) if stat and stat.started >= since]
    strangers = {stat.pid: stat for stat in recent if stat.identity not in family and stat.pid != os.getpid()}
    links = {pid: (stat.ppid, *_session_and_group(pid)) for pid, stat in strangers.items()}
    # A member that still exists, even as a zombie, had its PID all the while that the links were read.
    members = {each.pid for each in family if (stat := procfs.stat(each.pid)) and stat.identity == each}
    return [
        stat.identity
        for pid, stat in strangers.items()
        if members.intersection(links[pid]) or (mark and mark in procfs.environment(pid)) or _writes_to(pid, pipes)
    ]


def _session_and_group(pid: int) -> tuple[int, ...]:
    try:
        return os.getsid(pid), os.getpgid(pid)
    except OSError:
        return ()


def _writes_to(pid: int, pipes: set[str]) -> bool:
    """Tell whether it holds these pipes for writing only. An unrelated fork of hangdoc holds their reading ends too."""
    writable = []
    for fd in procfs.numbers(f"/proc/{pid}/fd") if pipes else ():
        if procfs.link(path := f"/proc/{pid}/fd/{fd}") in pipes:
            with suppress(OSError):
                writable.append(bool(os.lstat(path).st_mode & S_IWUSR))
    return bool(writable) and all(writable)
