"""Python stacks from py-spy, read without stopping the process."""

import os
import shutil
import sys
import sysconfig
from functools import cache

import msgspec

from hangdoc.capture.tools import ToolFailed, run_tool

DEADLINE = 20.0
"""Seconds that one run of py-spy may take."""
ATTEMPTS = 3
# py-spy takes a longer chain of threads or frames for garbage, and then reports that it found no interpreter at all.
DEEPEST = 4096


class PythonFrame(msgspec.Struct, frozen=True):
    name: str
    filename: str
    line: int
    is_entry: bool = False
    is_shim_entry: bool = False


class PythonStack(msgspec.Struct, frozen=True):
    thread_id: int
    """`threading.get_ident()`: the address of its `struct pthread`."""
    frames: tuple[PythonFrame, ...]
    thread_name: str | None = None
    os_thread_id: int | None = None
    owns_gil: bool = False


@cache
def executable() -> str:
    """The py-spy installed with hangdoc, whose folder need not be on the PATH."""
    user_scripts = sysconfig.get_path("scripts", "posix_user")
    folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.argv[0]), user_scripts, os.environ.get("PATH", "")]
    found = shutil.which("py-spy", path=os.pathsep.join(filter(None, folders)))
    return os.path.abspath(found) if found else "py-spy"


def python_stacks(pid: int, moving: bool) -> list[PythonStack]:
    """Return the Python stack of each thread, or raise ToolFailed.

    A dump of a process that is `moving` can be inconsistent, and is then taken again.
    """
    command = [executable(), "dump", "--json", "--nonblocking", "--pid", str(pid)]
    attempts = ATTEMPTS if moving else 1
    while True:
        attempts -= 1
        try:
            return msgspec.json.decode(run_tool(command, DEADLINE, brief=True), type=list[PythonStack])
        except (ToolFailed, msgspec.MsgspecError, UnicodeError) as error:
            if not attempts:
                reason = str(error).rstrip(".")
                if "python interpreter" in reason or "recursion" in reason:
                    reason += (
                        f" (Python may be starting or ending, have more than {DEEPEST:,} threads,"
                        f" or be over {DEEPEST:,} frames deep)"
                    )
                raise ToolFailed(reason) from None
