"""Have libdw, the unwinder of elfutils, unwind a copy of the stacks. It is pystack's, or else the system's."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_uint, c_uint64, c_void_p
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec

from hangdoc.capture.forked import run_forked
from hangdoc.capture.native import corefile
from hangdoc.capture.native.corefile import Place, Trace, Unwinding
from hangdoc.capture.tools import ToolFailed

DEADLINE = 60.0
"""Seconds that libdw may take."""
SYSTEMS = "libdw.so.1"
"""It must be from elfutils 0.188 or later, which has `dwfl_frame_reg`."""
THREADS_PER_CORE = 32
"""libdw searches all of a core's segments for each word that it reads, so it is given many small cores."""
EV_CURRENT, ELF_C_READ_MMAP = 1, 8
GO_ON, STOP = 0, 1

Visitor = CFUNCTYPE(c_int, c_void_p, c_void_p)
PROTOTYPES: dict[str, tuple[type, ...]] = {  # the result, then the arguments
    "elf_version": (c_int, c_int),
    "elf_begin": (c_void_p, c_int, c_int, c_void_p),
    "elf_end": (c_int, c_void_p),
    "dwfl_begin": (c_void_p, c_void_p),
    "dwfl_report_elf": (c_void_p, c_void_p, c_char_p, c_char_p, c_int, c_uint64, c_bool),
    "dwfl_report_end": (c_int, c_void_p, c_void_p, c_void_p),
    "dwfl_core_file_attach": (c_int, c_void_p, c_void_p),
    "dwfl_getthreads": (c_int, c_void_p, Visitor, c_void_p),
    "dwfl_thread_tid": (c_int, c_void_p),
    "dwfl_thread_getframes": (c_int, c_void_p, Visitor, c_void_p),
    "dwfl_frame_pc": (c_bool, c_void_p, POINTER(c_uint64), POINTER(c_bool)),
    "dwfl_frame_reg": (c_int, c_void_p, c_uint, POINTER(c_uint64)),
    "dwfl_errmsg": (c_char_p, c_int),
    "dwfl_end": (c_int, c_void_p),
}


def unwind(work: Unwinding) -> dict[int, Trace]:
    """Return the trace of each thread, by thread id. Raises ToolFailed if every libdw is missing or fails."""
    failures = []
    for name, path in (("pystack's libdw", pystack_extension()), ("the system's libdw", SYSTEMS)):
        try:
            if path:
                return run_forked(f"unwinding with {name}", partial(_unwind, path, work), DEADLINE)
            failures.append("pystack is not installed")
        except ToolFailed as error:
            failures.append(f"{name} failed: {error}")
    raise ToolFailed(", and ".join(failures))


def pystack_extension() -> str | None:
    """Return the file of pystack's extension module, without importing pystack."""
    package = find_spec("pystack")
    extension = package and PathFinder.find_spec("_pystack", package.submodule_search_locations)
    return extension.origin if extension else None


def _load(path: str) -> ctypes.CDLL:
    """A library's handle also finds the functions of those that it needs, as pystack's extension needs libdw."""
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    library.elf_version(EV_CURRENT)
    return library


def _unwind(path: str, work: Unwinding) -> dict[int, Trace]:
    dw = _load(path)
    # These are libdw's ways to look for further files, on this machine or over the network. They find none.
    finds_nothing = CFUNCTYPE(c_int)(lambda: -1)
    finders = (c_void_p * 4)(*[ctypes.cast(finds_nothing, c_void_p)] * 3, None)
    found: dict[int, Trace] = {}
    for first in range(0, len(work.threads), THREADS_PER_CORE):
        with corefile.core(work.threads[first : first + THREADS_PER_CORE], work.architecture) as core:
            session = dw.dwfl_begin(finders)
            # libdw closes the descriptors that it is given.
            taken = [dw.dwfl_report_elf(session, b"", b"", os.dup(fd), 0, True) for fd in work.libraries]
            dw.dwfl_report_end(session, None, None)
            image = dw.elf_begin(core, ELF_C_READ_MMAP, None)
            # Without a library's table it would follow frame pointers, and skip frames without saying so.
            if not all(taken) or dw.dwfl_core_file_attach(session, image) < 0:
                raise ToolFailed(dw.dwfl_errmsg(-1).decode(errors="replace"))
            found |= _traces(dw, session, work)
            dw.dwfl_end(session)
            dw.elf_end(image)
    return found


def _traces(dw: ctypes.CDLL, session: int, work: Unwinding) -> dict[int, Trace]:
    found: dict[int, Trace] = {}
    frames: list[Place] = []
    last: list[int | None] = [None, None]
    pc, is_where_it_was, value = c_uint64(), c_bool(), c_uint64()

    def register(frame: int, number: int) -> int | None:
        return None if dw.dwfl_frame_reg(frame, number, value) else value.value

    def visit_frame(frame: int, _: int) -> int:
        if not dw.dwfl_frame_pc(frame, pc, is_where_it_was) or not pc.value:
            return STOP
        frames.append((pc.value, not is_where_it_was.value))
        last[:] = register(frame, work.architecture.dwarf_sp), register(frame, work.architecture.dwarf_frame_pointer)
        return GO_ON if len(frames) < work.deepest else STOP

    def visit_thread(thread: int, _: int) -> int:
        # An error only means that the stack goes on beyond what is known.
        dw.dwfl_thread_getframes(thread, frame_visitor, None)
        found[dw.dwfl_thread_tid(thread)] = Trace(frames.copy(), *last)
        frames.clear()
        return GO_ON

    frame_visitor = Visitor(visit_frame)
    dw.dwfl_getthreads(session, Visitor(visit_thread), None)
    return found
