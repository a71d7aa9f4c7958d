"""Read whether a wait that a library hides was given a timeout. Its system call has one either way."""

from collections.abc import Iterable
from contextlib import suppress

from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.capture.cpython.variables import Variables
from hangdoc.libraries import hidden_waits
from hangdoc.linux.memory import Unreadable
from hangdoc.model.snapshot import Frame


def has_no_timeout(variables: Variables, frames: Iterable[tuple[int, Frame]]) -> bool:
    """Return whether some of these frames keep the timeout of a hidden wait, and each of them has None for it."""
    values = [
        variables.value(address, path)
        for address, frame in frames
        if (path := hidden_waits.timeout_variable(frame.file or "", frame.function))
    ]
    return bool(values) and all(variables.heap.type_name(value) == "NoneType" for value in values)


def waits_without_timeout(interpreter: Interpreter, tid: int) -> bool:
    """Return the same for a thread's own stack."""
    stack = interpreter.stacks[tid].frames
    with suppress(Unreadable):
        places = (Frame("python", frame.name, frame.filename) for frame in stack)
        variables = Variables(interpreter.objects.heap)
        return has_no_timeout(variables, zip(interpreter.frames_of(tid), places, strict=True))
    return False
