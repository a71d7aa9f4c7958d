"""One interpreter's threads and its `sys` module."""

import re
from contextlib import suppress
from functools import cached_property

from hangdoc.capture.cpython import frames, layouts
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.pyspy import PythonFrame, PythonStack
from hangdoc.linux.memory import Unreadable

INTERPRETER_HEAD = 16 << 10
"""Bytes at the start of the interpreter's state that are searched for the dict of `sys`."""
EXCEPTION_ARGUMENTS = 24
"""The offset of `args` in an exception."""
STREAM_SIZE = 128
"""Bytes of a stream object that are searched for pointers."""
LONGEST_MESSAGE = 1500
BUFFER_SIZE = 8192
# Matches a buffer that holds only a traceback from its start, which may be within a line. Later output ends the match.
PRINTED_ERROR = re.compile(rb"(?:[^\n]*\n)?(?:  [^\n]*\n)*(?:\w{1,80}\.){0,9}(\w{1,80}Error: [\t\n -~]{1,1500})")


def is_in(frame: PythonFrame, file: str, *functions: str) -> bool:
    return frame.filename.endswith(file) and frame.name.rpartition(".")[2] in functions


class Interpreter:
    """A CPython interpreter, valid for one look. `stacks` are those of its living threads, by thread id."""

    def __init__(self, objects: Objects, stacks: dict[int, PythonStack]) -> None:
        self.objects, self.stacks = objects, stacks
        self.tids = {stack.thread_id: tid for tid, stack in stacks.items()}
        self._frames: dict[int, list[int]] = {}

    def frames_of(self, tid: int) -> list[int]:
        """The address of each frame that py-spy listed."""
        if tid not in self._frames:
            stack = self.stacks[tid]
            found = frames.frames(self.objects, frames.thread_state(self.objects, stack.thread_id))
            if len(found) != len(stack.frames):
                raise Unreadable("the stack has changed")
            self._frames[tid] = found
        return self._frames[tid]

    def self_of(self, tid: int, depth: int) -> int:
        return frames.first_argument(self.objects, self.frames_of(tid)[depth])

    def is_daemon(self, tid: int) -> bool | None:
        stack = self.stacks.get(tid)
        if stack and stack.frames and is_in(stack.frames[-1], "/threading.py", "_bootstrap"):
            with suppress(Unreadable):
                return bool(self.objects.integer(self.objects.attribute(self.self_of(tid, -1), "_daemonic")))
        return None

    @cached_property
    def _sys(self) -> dict[str, int]:
        """The attributes of `sys`. The offset of `sysdict` moves between patch releases, so it is found by its keys."""
        memory = self.objects.memory
        for ident in self.tids:
            with suppress(Unreadable):
                interpreter = memory.word(frames.thread_state(self.objects, ident) + layouts.STATE_INTERPRETER)
                for pointer in memory.pointers(interpreter, INTERPRETER_HEAD):
                    with suppress(Unreadable):
                        small = self.objects.type_name(pointer) == "dict" and memory.word(pointer + 16) < 400
                        if small and "getrecursionlimit" in (items := self.objects.items(pointer)):
                            return items
                break
        return {}

    @property
    def modules(self) -> int:
        """The address of `sys.modules`, or zero if it was not found."""
        return self._sys.get("modules", 0)

    def uncaught(self) -> str | None:
        """Return `Type: message` for the exception last printed as uncaught.

        An interactive prompt outlives its exceptions, so there the result is None.
        """
        error = self._sys.get("last_value")
        # Finalisation sets each of these to None, whether or not it was there.
        at_prompt = self.objects.type_name(self._sys.get("ps1", 0)) not in ("", "NoneType")
        name = self.objects.type_name(error) if error and not at_prompt else ""
        if not error or name in ("", "NoneType"):
            return self._last_printed() if name else None
        with suppress(Unreadable):
            arguments = self.objects.memory.word(error + EXCEPTION_ARGUMENTS)
            # TensorFlow's errors keep their message in an attribute.
            texts = (p for p in self.objects.memory.pointers(arguments + 24, 32) if self.objects.type_name(p) == "str")
            message = self.objects.attributes(error).get("_message")
            return f"{name}: {self.objects.text(message or next(texts, 0))[-LONGEST_MESSAGE:]}"
        return name

    def _last_printed(self) -> str | None:
        """Return the error that was last written to standard error, which still lies in that stream's buffer.

        Finalisation frees the exception before its traceback, whose objects may then hang.
        """
        memory = self.objects.memory
        for stream in memory.pointers(self._sys.get("stderr", 0), STREAM_SIZE):
            if self.objects.type_name(stream) == "_io.BufferedWriter":
                for buffer in memory.pointers(stream, STREAM_SIZE):
                    if found := PRINTED_ERROR.match(memory.some(buffer, BUFFER_SIZE)):
                        return found[1].decode()
        return None

    def environment(self, names: tuple[str, ...] | None = None) -> dict[str, str]:
        """These variables, or all, of `os.environ`, which unlike /proc shows what the job set for itself."""
        with suppress(Unreadable, KeyError):
            os_module = self.objects.item(self._sys["modules"], "os")
            variables = self.objects.items(self.objects.attribute(os_module, "environ", "_data"))
            return {name: self.objects.text(variables[name]) for name in names or variables if name in variables}
        return {}
