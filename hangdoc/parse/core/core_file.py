"""Reads a core file, gcore's or the kernel's: pystack unwinds Python processes, and gdb the rest."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

from msgspec.structs import replace

from hangdoc.capture.native.gdb import scripts
from hangdoc.capture.tools import ToolFailed, run_tool
from hangdoc.linux import elf
from hangdoc.model.errors import HangdocError
from hangdoc.model.snapshot import Process, Snapshot, Thread
from hangdoc.parse.core.core_notes import CoreNotes, cut_off, read_notes
from hangdoc.parse.stacks import read_stacks
from hangdoc.parse.text.clean import printable

DEADLINE = 120.0
"""Seconds that pystack and gdb may each take."""
NAMED_LIBRARIES = 5
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_PYTHON = re.compile(r"(?:lib)?python(?:\d|$)")
_DELETED = " (deleted)"


def read_core(path: str | Path) -> Snapshot:
    """Return a snapshot of the process in a core file. Raises HangdocError if no stack can be read.

    The libraries must be where they were when the core was made.
    """
    notes = read_notes(path)
    core = os.path.abspath(path)
    gaps = _troubles(path, notes)
    executable = notes.executable if notes.executable and os.path.isfile(notes.executable) else None
    python = any(_PYTHON.match(os.path.basename(name)) for name in [*notes.libraries, notes.executable or ""])
    threads: dict[int | None, Thread] = {}
    if python:
        try:
            threads = _pystack(core, executable)
        except ToolFailed as error:
            gaps.append(f"No Python frames: {error}.")
    # Symbols are most of gdb's cost, and the holders of mutexes need none.
    complete = all(tid in threads and threads[tid].frames for tid in notes.tids)
    try:
        for tid, thread in _gdb(core, executable, symbols=not complete).items():
            threads[tid] = _merged(threads.get(tid), thread)
    except ToolFailed as error:
        gaps.append(f"No {'holders of mutexes' if threads else 'native stacks'}: {error}.")
    if not any(thread.frames for thread in threads.values()):
        raise HangdocError(f"No stack could be read from {path}. {' '.join(gaps)}".strip())
    tids = sorted(notes.tids, key=lambda tid: (tid != notes.pid, tid))
    process = Process(
        notes.pid,
        tuple(threads.get(tid, Thread(tid)) for tid in tids),
        ppid=notes.ppid,
        name=notes.name,
        command=notes.command,
        python="unknown" if python else None,
    )
    return Snapshot((process,), gaps=tuple(gaps))


def _merged(from_pystack: Thread | None, from_gdb: Thread) -> Thread:
    if not from_pystack or not from_pystack.frames:
        return from_gdb
    return from_pystack if from_gdb.wait.kind == "unknown" else replace(from_pystack, wait=from_gdb.wait)


def _pystack(core: str, executable: str | None) -> dict[int | None, Thread]:
    if not executable:
        raise ToolFailed("the interpreter that the process ran is not on this machine")
    command = [sys.executable, "-m", "pystack", "core", "--no-color", "--native-all", core, executable]
    threads = _threads(run_tool(command, DEADLINE))
    # pystack takes a thread's name from whatever has that id on this machine now.
    return {tid: replace(thread, name="") for tid, thread in threads.items()}


def _gdb(core: str, executable: str | None, symbols: bool) -> dict[int | None, Thread]:
    gdb = shutil.which("gdb")
    if not gdb:
        raise ToolFailed("gdb is not installed; install it with `apt-get install gdb` or `dnf install gdb`")
    # With auto-load on, gdb would run scripts that the core's libraries name.
    settings = ["auto-load off", "debuginfod enabled off", "print frame-arguments none", "backtrace past-main on"]
    settings += [] if symbols else ["auto-solib-add off", "backtrace limit 1"]
    command = [os.path.abspath(gdb), "-nx", "-batch", *(word for s in settings for word in ("-iex", f"set {s}"))]
    command += [f"--se={executable}"] if executable and symbols else []
    command += [f"--core={core}", "-x", str(scripts() / "hangdoc_gdb.py"), "-ex", "hangdoc-stacks"]
    _, header, dump = run_tool(command, DEADLINE).partition(b"\nhangdoc-stacks of process ")
    return _threads(header + dump)


def _threads(output: bytes) -> dict[int | None, Thread]:
    snapshot = read_stacks(output.decode(errors="replace"))
    return {thread.tid: thread for process in snapshot.processes for thread in process.threads}


def _troubles(path: str | Path, notes: CoreNotes) -> list[str]:
    with open(sys.executable, "rb") as own:
        if elf.parse_header(own.read(elf.HEADER.size)).machine != notes.machine:
            raise HangdocError(f"{path} is from another kind of processor. Read it on a machine like that one.")
    gaps = []
    if notes.size < notes.full_size:
        gaps.append(f"{cut_off(path, notes.size, notes.full_size)}; some stacks are short or wrong.")
    if notes.signal in _CRASHES:
        gaps.append(f"The process died of {signal.Signals(notes.signal).name}: its stacks show a crash.")
    missing, changed = [], []
    for name, first in notes.libraries.items():
        here = _first_bytes(name.removesuffix(_DELETED), len(first))
        if here is None:
            missing.append(name)
        elif here != first:
            changed.append(name)
    advice = "Read the core on the machine, or in the container, that made it."
    if missing:
        gaps.append(f"Missing here, so stacks through them are nameless or short: {_some(missing)}. {advice}")
    if changed:
        gaps.append(f"Changed since the core was made, so names in them may be wrong: {_some(changed)}. {advice}")
    return gaps


def _first_bytes(name: str, count: int) -> bytes | None:
    try:
        if os.path.isfile(name):
            with open(name, "rb") as file:
                return file.read(count)
    except OSError:
        pass
    return None


def _some(names: list[str]) -> str:
    shown = ", ".join(" ".join(printable(os.fsencode(name)).split()) for name in names[:NAMED_LIBRARIES])
    return shown if len(names) <= NAMED_LIBRARIES else f"{shown} and {len(names) - NAMED_LIBRARIES} more"
