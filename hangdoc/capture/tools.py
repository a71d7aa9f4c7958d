"""Run py-spy and gdb under a deadline, and untouched by the job's environment."""

import logging
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from hangdoc.capture.own_processes import MarkedProcess, end_with_descendants
from hangdoc.linux.system_calls import die_with_parent

LONGEST_LOGGED_COMMAND = 200

log = logging.getLogger(__name__)


class ToolFailed(Exception):
    """A tool gave no answer. The text says why, in words that fit the report's list of what is missing."""


def start_tool(
    command: list[str],
    environment: dict[str, str],
    files: tuple[int, ...] = (),
    stdin: int = subprocess.DEVNULL,
    stderr: int = subprocess.PIPE,
    brief: bool = False,
    folder: str | None = "/",
) -> MarkedProcess:
    """Start a tool. Unless it is `brief`, the kernel kills it when hangdoc ends, however that comes about.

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
            cwd=folder,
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
            raise ToolFailed(f"{name} failed: {said[:300] or f'exit status {tool.returncode}'}")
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
