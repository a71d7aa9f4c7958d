"""Run py-spy and gdb: under a deadline, and untouched by the job's environment."""

import os
import signal
import subprocess
from contextlib import suppress
from functools import partial

from hangdoc.linux.system_calls import die_with_parent

TIME_TO_DIE = 1.0


class ToolFailed(Exception):
    """Its text is fit for the report's list of what is missing."""


def start_tool(
    command: list[str],
    environment: dict[str, str],
    files: tuple[int, ...] = (),
    stdin: int = subprocess.DEVNULL,
    stderr: int = subprocess.PIPE,
    brief: bool = False,
) -> "subprocess.Popen[bytes]":
    """The kernel kills it when the calling thread ends, however that comes about, unless it is `brief`.

    Arranging that takes a whole fork where a vfork would do, which in a daemon costs as much as a run of py-spy. A
    `brief` one ends by itself. It stays in the caller's group, so that the kernel continues it if it is left stopped.
    """
    try:
        return subprocess.Popen(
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
    """Its output. It inherits only the descriptors in `files`. Raises ToolFailed."""
    name = os.path.basename(command[0])
    # PYTHONPATH and PYTHONHOME would reach gdb's Python, and DEBUGINFOD_URLS would send it to the network.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "DEBUGINFOD"))}
    tool = start_tool(command, environment | (variables or {}), files, brief=brief)
    try:
        output, errors = tool.communicate(timeout=deadline)
    except subprocess.TimeoutExpired:
        raise ToolFailed(f"{name} did not finish within {deadline:g} s") from None
    finally:
        _end(tool)
    if tool.returncode < 0:
        raise ToolFailed(f"{name} was killed by signal {-tool.returncode}")
    if tool.returncode:
        said = errors.decode(errors="replace").strip().partition("\n")[0]
        raise ToolFailed(f"{name} failed: {said[:300]}")
    return output


def _end(tool: "subprocess.Popen[bytes]") -> None:
    if tool.returncode is None:
        # Its whole group, since it may be a wrapper script; a brief one has no group of its own.
        # One in state D cannot die yet, and is not waited for.
        with suppress(ProcessLookupError):
            os.killpg(tool.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            tool.kill()
            tool.wait(TIME_TO_DIE)
    for stream in filter(None, (tool.stdout, tool.stderr)):
        stream.close()
