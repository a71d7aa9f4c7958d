"""Read the numbers in the frames of a process's main thread. They never leave this package, but for the step's."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture.cpython import frames, layouts
from hangdoc.capture.cpython.heap import Heap, Type
from hangdoc.capture.cpython.heap_layouts import CELL_CONTENT, GENERATOR_FRAME
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.variables import Code, Variables
from hangdoc.libraries.known import library_named
from hangdoc.libraries.source_files import is_standard_file, is_users_file, package_of
from hangdoc.linux.memory import WORD, Memory, Unreadable

DEEPEST_STACK = 200
MOST_FRAMES = 40
MOST_NAMES = 500
STACK_SLOTS = 8
"""The iterators of a frame's loops are among the first slots of its value stack. From 3.15 on, each takes two."""
FRAME_HEAD = 80
ITERATION = "iteration"
"""The name of a counter that only an iterator holds."""
INDEXED = ("list_iterator", "tuple_iterator", "range_iterator", "enumerate", "itertools.count")
RANGE, DOUBLE = struct.Struct("<qq"), struct.Struct("<d")
WITHOUT_STATE = ("module", "function", "type")
FLOATS = ("float", "numpy.float64")


class Level(NamedTuple):
    """One frame of the stack."""

    frame: int
    code: int


class Key(NamedTuple):
    """Where a counter lives."""

    code: int
    name: str
    slot: int | None = None
    """The slot of the frame that holds the iterator or the `self` that it belongs to."""


class MainStack:
    """The main thread of one process. It remembers types and code from one reading to the next."""

    def __init__(self, memory: Memory, layout: layouts.Layout, ident: int) -> None:
        self._memory, self._layout, self._heap = memory, layout, Heap(memory, layout)
        self._variables = Variables(self._heap)
        self._stack_slots = STACK_SLOTS * (2 if layout.minor >= 15 else 1)
        self._state = frames.thread_state(Objects(memory, layout), ident)

    def levels(self) -> list[Level]:
        """Return the frames, outermost first, with one read for each."""
        memory, layout = self._memory, self._layout
        frame = frames.innermost(memory, layout, self._state)
        found: list[Level] = []
        for _ in range(DEEPEST_STACK):
            if not frame:
                return found[::-1]
            head = memory.read(frame, FRAME_HEAD)
            words = memoryview(head).cast("Q")
            if layout.minor < 12 or head[layout.frame_owner] < frames.FIRST_SHIM_OWNER:
                found.append(Level(frame, words[layout.frame_code // WORD] & ~frames.REFERENCE_TAGS))
            frame = words[layout.frame_back // WORD]
        raise Unreadable("a stack too deep to follow")

    def code(self, level: Level) -> Code:
        return self._variables.code(level.code)

    def line(self, level: Level) -> int:
        return self._variables.place_of_frame(level.frame).line or 0

    def all_counters(self, levels: list[Level]) -> dict[Key, tuple[int, int]]:
        """Return each integer with the depth of its frame, leaving out the standard library and packages' imports."""
        found: dict[Key, tuple[int, int]] = {}
        first = self._depth_of_test(levels)
        for depth, level in enumerate(levels[first : first + MOST_FRAMES], first):
            with suppress(Unreadable):
                code = self.code(level)
                if code.function == "<module>" and package_of(code.file) and code.file.endswith("/__init__.py"):
                    break
                if not is_standard_file(code.file):
                    for key, value in self._counters(level, code):
                        found.setdefault(key, (value, depth))
        return found

    def _depth_of_test(self, levels: list[Level]) -> int:
        """Return the depth of the first frame inside a test runner, or 0 if there is no such runner."""
        for depth in reversed(range(len(levels))):
            with suppress(Unreadable):
                if library_named(package_of(self.code(levels[depth]).file)).runs_tests:
                    return depth + 1
        return 0

    def state(self, levels: list[Level]) -> dict[Key, float]:
        """Return the floats in the user's frames, and the numbers in the objects that the innermost of them holds."""
        found: dict[Key, float] = {}
        own = [level for level in levels[:MOST_FRAMES] if is_users_file(self.code(level).file)]
        for level in own:
            with suppress(Unreadable):
                for name, address in list(self._named(level, self.code(level)).items())[-MOST_NAMES:]:
                    kind = self._heap.type_of(address)
                    if kind and kind.name in FLOATS:
                        found[Key(level.code, name)] = self._float(address)
                    elif kind and level is own[-1] and kind.name not in WITHOUT_STATE:
                        found |= {Key(address, each): value for each, value in self._numbers_in(address, kind)}
        return found

    def _numbers_in(self, address: int, kind: Type) -> Iterator[tuple[str, float]]:
        for name, held in self._heap.attributes(address, kind)[:MOST_NAMES]:
            value = self._float(held) if self._heap.type_name(held) in FLOATS else self._integer(held)
            if value is not None:
                yield self._heap.text(name), value

    def _float(self, address: int) -> float:
        return float(DOUBLE.unpack(self._memory.read(address + layouts.OBJECT_BODY, DOUBLE.size))[0])

    def counter(self, levels: list[Level], key: Key) -> int | None:
        """Return one counter's value, or None if its frame is not on the stack now."""
        level = next((level for level in levels if level.code == key.code), None)
        if not level:
            return None
        if key.slot is None:
            return self._integer(self._named(level, self.code(level)).get(key.name, 0))
        holder = self._memory.word(level.frame + self._layout.frame_locals + WORD * key.slot)
        return dict(self._inside(holder, key.name)).get(key.name)

    def _counters(self, level: Level, code: Code) -> Iterator[tuple[Key, int]]:
        for name, address in list(self._named(level, code).items())[-MOST_NAMES:]:
            if (value := self._integer(address)) is not None:
                yield Key(level.code, name), value
        count = len(code.variables)
        # Beyond its own stack lies the next frame, whose loops are not this one's.
        on_stack = max(0, min(self._stack_slots, code.stack_size))
        slots = self._memory.words(level.frame + self._layout.frame_locals, count + on_stack)
        is_method = code.variables[:1] == ["self"] and not package_of(code.file)
        for slot in (*([0] if is_method else []), *range(count, len(slots))):
            with suppress(Unreadable):  # The slots above the top of the value stack may hold anything.
                for name, value in self._inside(slots[slot]):
                    yield Key(level.code, name, slot), value

    def _named(self, level: Level, code: Code) -> dict[str, int]:
        """Return the addresses of a frame's variables. A loop at the level of a module keeps them in its globals."""
        if code.function == "<module>":
            return self._heap.named_entries(self._memory.word(level.frame + self._heap.offsets.frame.globals))
        slots = self._memory.words(level.frame + self._layout.frame_locals, len(code.variables))
        return {name: slot & ~frames.REFERENCE_TAGS for name, slot in zip(code.variables, slots, strict=True)}

    def _inside(self, slot: int, only: str = "") -> Iterator[tuple[str, int]]:
        """Yield the integers that a slot's iterator, generator or other object holds."""
        if self._layout.minor >= 15 and (index := frames.loop_index(slot)) is not None:
            yield ITERATION, index - 1
            return
        address = slot & ~frames.REFERENCE_TAGS
        heap, kind = self._heap, self._heap.type_of(address)
        if not kind:
            return
        if kind.name in INDEXED:
            first, step = RANGE.unpack(self._memory.read(address + layouts.OBJECT_BODY, RANGE.size))
            # From 3.12 on, a range's iterator has its next value in place of an index.
            has_index = kind.name != "range_iterator" or self._layout.minor < 12
            yield ITERATION, (first if has_index else first // (step or 1)) - 1
            return
        if kind.name == "generator":
            inside = self._layout.minor >= 11
            frame = address + heap.offsets.generator_frame if inside else self._memory.word(address + GENERATOR_FRAME)
            named = self._variables.values(frame)
        elif kind.name in WITHOUT_STATE:
            return
        else:
            named = {heap.text(name): value for name, value in heap.attributes(address, kind)[:MOST_NAMES]}
        for name, held in named.items():
            if only in ("", name) and (value := self._integer(held)) is not None:
                yield name, value

    def _integer(self, address: int) -> int | None:
        kind = self._heap.type_name(address)
        if kind == "cell":
            address = self._memory.word(address + CELL_CONTENT)
            kind = self._heap.type_name(address)
        return self._heap.small_integer(address) if kind == "int" else None
