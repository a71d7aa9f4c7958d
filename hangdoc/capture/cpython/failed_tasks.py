"""Find the errors that nobody has been shown: those that pools keep in futures, and those that a `with` holds up."""

import ast
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import NamedTuple

import msgspec

from hangdoc.capture.cpython.interpreter import EXCEPTION_ARGUMENTS, Interpreter
from hangdoc.capture.cpython.reach import roots
from hangdoc.capture.cpython.reach.frames import held_by, read_frame
from hangdoc.capture.cpython.reach.modules import Modules
from hangdoc.capture.cpython.reach.nodes import Links
from hangdoc.capture.cpython.tasks.coroutines import raised_at
from hangdoc.capture.cpython.variables import Variables
from hangdoc.libraries.source_files import is_standard_file
from hangdoc.linux.memory import Unreadable
from hangdoc.model.snapshot import EventKind, Frame
from hangdoc.parse.stacks import read_stacks

MOST_FAILURES = 8
MOST_OBJECTS = 20_000
MOST_STEPS = 3
"""A future may be in a variable, in a collection in one, or in such a collection that an object keeps."""
EXCEPTION_SIZE = 64
LONGEST_TRACEBACK = 1 << 16
ERROR_ATTRIBUTES = {"Future": "_exception", "ApplyResult": "_value"}
POOLS_FILES = ("/futures/_base.py", "/futures/thread.py", "/multiprocessing/pool.py")
REMOTE = ("RemoteTraceback", "_RemoteTraceback")
HIGHEST_ERRNO = 4095


class Failure(NamedTuple):
    error: str
    """The exception's type, with the system's words for its errno. Its own text could hold the job's data."""
    frames: tuple[Frame, ...]
    age: float | None
    held: Links | None
    """The task's code and objects. It is None for a task that ran in another process."""
    kind: EventKind = "swallowed-error"


class Facts(msgspec.Struct, frozen=True):
    """What the hook notes of an error."""

    name: str
    frames: tuple[tuple[str, str, int], ...]
    at: float
    errno: int | None = None
    remote: str = ""


def failed_tasks(interpreter: Interpreter) -> list[Failure]:
    """Return one failure for each error and place: those that the hook has noted, and those in the threads' futures."""
    modules = Modules(interpreter.objects.heap, interpreter.modules)
    held = islice(_Futures(interpreter, modules).failures(), MOST_FAILURES)
    found = {(each.error, each.frames[:1]): each for each in (*held, *_noted(interpreter, modules))}
    return list(found.values())


def _noted(interpreter: Interpreter, modules: Modules) -> Iterator[Failure]:
    for text, links in roots.remains(interpreter.objects.heap, modules, "FAILED_TASKS"):
        with suppress(ValueError, SyntaxError):
            facts = msgspec.convert(ast.literal_eval(text), Facts)
            frames = tuple(Frame("python", *frame) for frame in facts.frames)
            error, age = _words(facts.name, facts.errno), max(0.0, time.monotonic() - facts.at)
            if facts.remote:
                yield Failure(error, _printed_frames(facts.remote), age, None)
            else:
                yield Failure(error, frames, age, links if frames else None)


class _Futures:
    def __init__(self, interpreter: Interpreter, modules: Modules) -> None:
        self._interpreter, self._modules, self._heap = interpreter, modules, interpreter.objects.heap
        self._variables = Variables(self._heap)
        self._held_up = set(self._given_to_exits())

    def failures(self) -> Iterator[Failure]:
        in_futures = set()
        for address in islice(self._near_the_stacks(), MOST_OBJECTS):
            if attribute := ERROR_ATTRIBUTES.get(self._heap.type_name(address)):
                with suppress(Unreadable):
                    error = self._variables.attributes(address).get(attribute, 0)
                    if self._descends_from(error, "BaseException") and (failure := self._failure(error)):
                        in_futures.add(error)
                        yield failure
        for error in self._held_up - in_futures:
            with suppress(Unreadable):
                frames = tuple(level.place for level in raised_at(self._variables, error))
                yield Failure(self._words(error), frames, None, None, "pending-error")

    def _given_to_exits(self) -> Iterator[int]:
        """Yield the errors that are on their way up through a `with` whose `__exit__` has not returned."""
        for tid, stack in self._interpreter.stacks.items():
            with suppress(Unreadable):
                for address, frame in zip(self._interpreter.frames_of(tid), stack.frames, strict=True):
                    if frame.name.endswith("__exit__"):
                        values = self._variables.values(address).values()
                        tuples = (self._inside(value) for value in values if self._heap.type_name(value) == "tuple")
                        yield from (each for each in chain(values, *tuples) if self._descends_from(each, "Exception"))

    def _near_the_stacks(self) -> Iterator[int]:
        heap, latest = self._heap, list[int]()
        for tid in self._interpreter.stacks:
            with suppress(Unreadable):
                for address in self._interpreter.frames_of(tid):
                    latest += self._variables.values(address).values()
                    if self._variables.code(self._variables.code_address(address)).function == "<module>":
                        latest += self._inside(heap.memory.word(address + heap.offsets.frame.globals))
        seen: set[int] = set()
        for _ in range(MOST_STEPS):
            fresh = [address for address in dict.fromkeys(latest) if address not in seen]
            yield from fresh
            seen.update(fresh)
            latest = list(islice((each for address in fresh for each in self._inside(address)), MOST_OBJECTS))

    def _inside(self, address: int) -> list[int]:
        heap, kind = self._heap, self._heap.type_of(address)
        readers = {"list": heap.list_items, "tuple": heap.tuple_items, "set": heap.set_items}
        with suppress(Unreadable):
            if not kind or kind.name in ("module", "type", "function"):
                return []
            if kind.name == "dict":
                return [each for entry in heap.dict_entries(address) for each in entry]
            if kind.name in readers:
                return readers[kind.name](address)
            return [value for _, value in heap.attributes(address, kind)]
        return []

    def _failure(self, error: int) -> Failure | None:
        """Return None for an error that `result()` or `get()` has raised, unless it is still on its way up."""
        heap = self._heap
        levels = raised_at(self._variables, error)
        if error not in self._held_up and any(_is_pools(level.place, "result", "get") for level in levels):
            return None
        words = self._words(error)
        for cause in heap.memory.pointers(error, EXCEPTION_SIZE):
            if heap.type_name(cause) in REMOTE:
                text = heap.read_text(self._variables.attributes(cause).get("tb", 0), LONGEST_TRACEBACK)
                return Failure(words, _printed_frames(text), None, None)
        own = list(takewhile(lambda level: not _is_pools(level.place, "run", "worker"), levels))
        frames = (read_frame(heap, self._modules, level.address) for level in own)
        held = Links([node for frame in frames for node in held_by(heap, self._modules, frame._replace(stack=[]))])
        return Failure(words, tuple(level.place for level in own), None, held if own else None)

    def _words(self, error: int) -> str:
        heap = self._heap
        arguments = heap.tuple_items(heap.memory.word(error + EXCEPTION_ARGUMENTS))
        has_errno = len(arguments) > 1 and heap.type_name(arguments[0]) == "int"
        errno = heap.small_integer(arguments[0]) if has_errno and self._descends_from(error, "OSError") else None
        return _words(heap.type_name(error), errno)

    def _descends_from(self, address: int, name: str) -> bool:
        kind = self._heap.type_of(address)
        while kind and kind.name != name:
            kind = kind.base
        return kind is not None


def _is_pools(frame: Frame, *functions: str) -> bool:
    file = frame.file or ""
    return is_standard_file(file) and file.endswith(POOLS_FILES) and frame.function in functions


def _words(name: str, errno: int | None) -> str:
    return f"{name} ({os.strerror(errno)})" if errno and 0 < errno <= HIGHEST_ERRNO else name


def _printed_frames(traceback: str) -> tuple[Frame, ...]:
    return next((event.frames for event in reversed(read_stacks(traceback).history)), ())
