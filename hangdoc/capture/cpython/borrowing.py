"""Tell a wait for something that is owed from a wait for news, where both are a queue's `get`."""

from collections.abc import Sequence
from contextlib import suppress

from hangdoc.capture.cpython.frames import names_in_code
from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.capture.cpython.variables import Variables
from hangdoc.libraries.source_files import is_standard_file
from hangdoc.linux.memory import Unreadable
from hangdoc.model.snapshot import Frame

PUTS = frozenset(("put", "put_nowait"))
DEEPEST_GET = 3


def caller_of_get(frames: Sequence[Frame]) -> int | None:
    """Return the index of the frame that has called `get` on one of the standard library's queues, if one has."""
    for index, frame in enumerate(frames[:-1][:DEEPEST_GET]):
        file = frame.file or ""
        if frame.function.rpartition(".")[2] == "get" and is_standard_file(file) and "/queue" in file:
            return index + 1
    return None


def also_puts(variables: Variables, frame: int) -> bool:
    return not PUTS.isdisjoint(names_in_code(variables.heap, variables.code_address(frame)))


def thread_borrows(interpreter: Interpreter, tid: int, frames: Sequence[Frame]) -> bool:
    if (caller := caller_of_get(frames)) is not None:
        with suppress(Unreadable, IndexError):
            return also_puts(Variables(interpreter.objects.heap), interpreter.frames_of(tid)[caller])
    return False
