"""Run py-spy and gdb under a deadline, untouched by the job's environment, and end whatever overruns."""

import logging
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from stat import S_ISFIFO, S_IWUSR
from typing import Any

from hangdoc.linux import procfs
from hangdoc.linux.system_calls import PIDFD_OPEN, PIDFD_SEND_SIGNAL, die_with_parent, syscall

TIME_TO_DIE = 1.0
TIME_TO_STOP = 1.0
POLL = 0.001
LONGEST_LOGGED_COMMAND = 200

log = logging.getLogger(__name__)


class ToolFailed(Exception):
    """A tool gave no answer. The text says why, in words that fit the report's list of what is missing."""


class MarkedProcess(subprocess.Popen[bytes]):
    """A Popen whose descendants inherit a variable by which `end_with_descendants` finds them, wherever they go."""

    def __init__(self, command: str | list[str], env: Mapping[str, str], **options: Any) -> None:
        self.mark = new_mark()
        super().__init__(command, env={**env, self.mark: "1"}, **options)
        self.identity = own_child(self.pid)


def start_tool(
    command: list[str],
    environment: dict[str, str],
    files: tuple[int, ...] = (),
    stdin: int = subprocess.DEVNULL,
    stderr: int = subprocess.PIPE,
    brief: bool = False,
) -> MarkedProcess:
    """Start a tool. Unless it is `brief`, the kernel kills it when the calling thread ends, however that comes about.

    Arranging that takes a whole fork where a vfork would do, which in a daemon costs as much as a run of py-spy. A
    `brief` tool ends by itself. It stays in the caller's group, so that the kernel continues it if it is left stopped.
    """
    try:
        return MarkedProcess(
            command,
            bufsize=0,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environment,
            cwd="/",
            pass_fds=files,
            start_new_session=not brief,
            preexec_fn=None if brief else partial(die_with_parent, os.getpid()),
        )
    except OSError as error:
        raise ToolFailed(f"{os.path.basename(command[0])} could not be started: {error.strerror}") from None


def run_tool(
    command: list[str],
    deadline: float,
    variables: dict[str, str] | None = None,
    files: tuple[int, ...] = (),
    brief: bool = False,
) -> bytes:
    """Run a tool and return its output, or raise ToolFailed. It inherits only the descriptors in `files`."""
    name = os.path.basename(command[0])
    # PYTHONPATH and PYTHONHOME would reach gdb's Python, and DEBUGINFOD_URLS would send it to the network.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "DEBUGINFOD"))}
    with logged(log, _shortened([name, *command[1:]])):
        tool = start_tool(command, environment | (variables or {}), files, brief=brief)
        try:
            output, errors = tool.communicate(timeout=deadline)
        except BaseException as error:
            end_with_descendants(tool)
            if isinstance(error, subprocess.TimeoutExpired):
                raise ToolFailed(f"{name} did not finish within {deadline:g} s") from None
            raise
        if tool.returncode < 0:
            raise ToolFailed(f"{name} was killed by signal {-tool.returncode}")
        if tool.returncode:
            said = errors.decode(errors="replace").strip().partition("\n")[0]
            raise ToolFailed(f"{name} failed: {said[:300]}")
    return output


def _shortened(command: list[str]) -> str:
    line = " ".join(shlex.join(command).split())
    return line if len(line) <= LONGEST_LOGGED_COMMAND else f"{line[:LONGEST_LOGGED_COMMAND]}…"


@contextmanager
def logged(logger: logging.Logger, description: str) -> Iterator[None]:
    """Log at DEBUG level how long the block took, and why it failed if it did."""
    began = time.monotonic()
    try:
        yield
    except BaseException as error:
        reason = str(error) or type(error).__name__
        logger.debug("%s failed after %.3f s: %s", description, time.monotonic() - began, reason)
        raise
    logger.debug("%s took %.3f s", description, time.monotonic() - began)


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
    deadline = time.monotonic() + TIME_TO_STOP
    try:
        while True:
            family += found
            stopping += [process for process in found if send(process, signal.SIGSTOP)]
            # A process that has not stopped yet may be in the middle of a fork.
            while any(map(_may_run, stopping)) and time.monotonic() < deadline:
                time.sleep(POLL)
            overdue = time.monotonic() >= deadline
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


def send(process: procfs.Identity, number: int) -> bool:
    """Send a signal to a process, never to a later one with the same PID, and return whether it was sent."""
    try:
        fd = syscall(PIDFD_OPEN, process.pid, 0)
    except OSError:
        fd = None  # Before Linux 5.3, or under a seccomp profile that forbids it.
    try:
        # The descriptor is tied to whichever process had the PID when it was opened, so the check must come after.
        if not procfs.alive(process):
            return False
        if fd is None:
            os.kill(process.pid, number)
        else:
            syscall(PIDFD_SEND_SIGNAL, fd, number, 0, 0)
        return True
    except OSError:
        return False
    finally:
        if fd is not None:
            os.close(fd)
