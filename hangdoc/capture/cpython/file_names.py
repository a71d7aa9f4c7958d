"""Give a telling file name to the frames of code that came from a notebook's cell or from a pickle."""

from contextlib import suppress

from msgspec.structs import replace

from hangdoc.capture.cpython.heap_layouts import OFFSETS
from hangdoc.capture.cpython.interpreter import Interpreter, is_in
from hangdoc.capture.cpython.pyspy import PythonFrame, PythonStack
from hangdoc.libraries.source_files import PICKLED, cell_file
from hangdoc.linux.memory import Unreadable


def with_file_names(interpreter: Interpreter) -> dict[int, PythonStack]:
    """Return the threads' stacks. The cells are known only while one of them runs."""
    cells, stacks = _cells(interpreter), dict(interpreter.stacks)
    for tid, stack in stacks.items():
        if any(frame.filename == PICKLED or frame.filename in cells for frame in stack.frames):
            frames = (_renamed(interpreter, tid, depth, cells) for depth in range(len(stack.frames)))
            stacks[tid] = replace(stack, frames=tuple(frames))
    return stacks


def _renamed(interpreter: Interpreter, tid: int, depth: int, cells: dict[str, str]) -> PythonFrame:
    frame, objects = interpreter.stacks[tid].frames[depth], interpreter.objects
    if frame.filename == PICKLED:
        # cloudpickle drops a function's file name from its code, but sends it along among its globals.
        with suppress(Unreadable, KeyError):
            place = interpreter.frames_of(tid)[depth] + OFFSETS[objects.layout.minor].frame.globals
            return replace(frame, filename=objects.text(objects.items(objects.memory.word(place))["__file__"]))
    return replace(frame, filename=cells.get(frame.filename, frame.filename))


def _cells(interpreter: Interpreter) -> dict[str, str]:
    """Return the name for each cell, by the name of the file that the kernel has made up for it."""
    objects = interpreter.objects
    for tid, stack in interpreter.stacks.items():
        for depth, frame in enumerate(stack.frames):
            if is_in(frame, "/IPython/core/interactiveshell.py", "run_code"):
                with suppress(Unreadable):
                    numbers = objects.attribute(interpreter.self_of(tid, depth), "compile", "_filename_map")
                    return {file: cell_file(objects.integer(each)) for file, each in objects.items(numbers).items()}
    return {}
