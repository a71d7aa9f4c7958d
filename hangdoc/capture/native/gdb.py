"""Have gdb unwind a copy of the stacks, where libdw cannot.

It never attaches to the job, and reads no file that the job wrote.
"""

import os
import shutil
from pathlib import Path

import msgspec

from hangdoc.capture.native import corefile
from hangdoc.capture.native.corefile import Trace, Unwinding
from hangdoc.capture.tools import ToolFailed, run_tool

DEADLINE = 60.0
"""Seconds that gdb may take."""
MARK = b"\nframes: "


def scripts() -> Path:
    """Return the folder `gdb_scripts`, which is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).absolute().parents[2]
    return package / "gdb_scripts" if (package / "gdb_scripts").is_dir() else package.parent / "gdb_scripts"


def unwind(work: Unwinding) -> dict[int, Trace]:
    """Return the trace of each thread, by thread id. Raises ToolFailed if gdb is missing or fails."""
    gdb = shutil.which("gdb")
    if not gdb:
        raise ToolFailed("gdb is not installed")
    # On Arm, gdb takes code that it cannot read for a stub, and ignores its unwind records.
    with corefile.core(work.threads, work.architecture, zeros=work.code) as core:
        steps = ["set auto-load off", "set confirm off", f"core-file /proc/self/fd/{core}"]
        steps += [f"add-symbol-file /proc/self/fd/{fd}" for fd in work.libraries]
        command = [os.path.abspath(gdb), "-nx", "-batch", *(word for step in steps for word in ("-ex", step))]
        command += ["-x", str(scripts() / "unwind_core.py")]
        output = run_tool(command, DEADLINE, {"HANGDOC_DEEPEST": str(work.deepest)}, (core, *work.libraries))
    try:
        found = msgspec.json.decode(output.partition(MARK)[2].partition(b"\n")[0], type=dict[int, Trace])
    except msgspec.MsgspecError:
        raise ToolFailed("gdb could not run its Python script") from None
    if not any(trace.places for trace in found.values()):
        raise ToolFailed("gdb could not read the copy of the stacks")
    return found
