"""Sample the Python stacks of the processes that take steps, and of their workers. It only reads their memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture.cpython import frames, layouts
from hangdoc.capture.cpython.heap import Heap
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.variables import Variables
from hangdoc.capture.process import Reading
from hangdoc.libraries.source_files import is_standard_file, is_users_file
from hangdoc.linux import procfs
from hangdoc.linux.memory import WORD, Memory, Unreadable
from hangdoc.model.look import StackSample
from hangdoc.model.snapshot import Frame

MOST_WORKERS, MOST_THREADS = 8, 32
DEEPEST_STACK, MOST_KEPT = 200, 16
FORGET_AFTER = 1000
"""After this many samples the code that was read is forgotten, since its addresses may be reused."""
MAJOR_FAULTS = 9
"""The index of that count in /proc/PID/stat, among the fields that follow the name."""


class Python(NamedTuple):
    """How to find a process's threads. A forked child has the same as its parent."""

    layout: layouts.Layout
    ident: int
    """The main thread's `pthread_t`."""


class StackReader:
    def __init__(self, pid: int, python: Python) -> None:
        self._memory, self._layout, self._ident = Memory(pid), python.layout, python.ident
        self._variables = Variables(Heap(self._memory, self._layout))
        self._main = self._samples = 0

    def close(self) -> None:
        self._memory.close()

    def stacks(self) -> list[tuple[Frame, ...]]:
        """Return each thread's stack, the main thread's first. It is empty if it changed under the reading."""
        self._samples += 1
        if not self._samples % FORGET_AFTER:
            self._variables = Variables(Heap(self._memory, self._layout))
        found = []
        with suppress(Unreadable):
            for state in self._states():
                found.append(self._stack(state))
        return found

    def _states(self) -> Iterator[int]:
        memory = self._memory
        self._main = self._main or frames.thread_state(Objects(memory, self._layout), self._ident)
        yield self._main
        # A native thread, such as one of tf.data's, is in this list only while it calls Python.
        state = memory.word(memory.word(self._main + layouts.STATE_INTERPRETER) + self._layout.interpreter_threads)
        for _ in range(MOST_THREADS):
            if not state:
                return
            if state != self._main:
                yield state
            state = memory.word(state + layouts.STATE_NEXT)

    def _stack(self, state: int) -> tuple[Frame, ...]:
        memory, layout, found = self._memory, self._layout, list[Frame]()
        try:
            frame = frames.innermost(memory, layout, state)
            for _ in range(DEEPEST_STACK):
                # The frames beyond a forked worker's start are its parent's.
                if not frame or (found and found[-1].function == "_bootstrap"):
                    break
                head = memory.read(frame, layout.frame_locals)
                if layout.minor < 12 or head[layout.frame_owner] < frames.FIRST_SHIM_OWNER:
                    found.append(self._variables.place_in(head))
                frame = int.from_bytes(head[layout.frame_back : layout.frame_back + WORD], "little")
        except Unreadable:
            return ()
        return _telling(found)


def _telling(stack: list[Frame]) -> tuple[Frame, ...]:
    """Keep the innermost frame, the innermost outside the standard library, the user's, and those that call them."""
    kept = {0, next((index for index, frame in enumerate(stack) if not is_standard_file(frame.file or "")), 0)}
    for index, frame in enumerate(stack):
        if is_users_file(frame.file or ""):
            kept |= {index, index + 1}
    return tuple(stack[index] for index in sorted(kept)[:MOST_KEPT] if index < len(stack))


class Sampler:
    def __init__(self) -> None:
        self._readers: dict[tuple[int, Python], StackReader] = {}

    def sample(self, trees: Sequence[Sequence[int]], readings: Mapping[int, Reading | None]) -> list[StackSample]:
        """Return a sample of each tree's first process. The others are its workers, which no look may have read yet."""
        readers: dict[tuple[int, Python], StackReader] = {}
        samples = []
        for pid, *workers in trees:
            if not (own := _python(pid, readings.get(pid))):
                continue
            pythons = {each: _python(each, readings[each]) if readings.get(each) else own for each in (pid, *workers)}
            stacks = []
            for key in [(each, python) for each, python in pythons.items() if python][: 1 + MOST_WORKERS]:
                readers[key] = readers.get(key) or self._readers.pop(key, None) or StackReader(*key)
                stacks.append(readers[key].stacks())
            if stacks[0] and stacks[0][0]:
                main, *others = (stack for each in stacks for stack in each)
                # A thread that runs none of the user's code is never blamed.
                working = (stack for stack in others if any(is_users_file(frame.file or "") for frame in stack))
                samples.append(_with_kernels_figures(pid, main, tuple(dict.fromkeys(working))))
        self.close()
        self._readers = readers
        return samples

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
        self._readers = {}


def _python(pid: int, reading: Reading | None) -> Python | None:
    if not (reading and reading.runtime and reading.runtime.layout and pid in reading.stacks):
        return None
    return Python(reading.runtime.layout, reading.stacks[pid].thread_id)


def _with_kernels_figures(pid: int, main: tuple[Frame, ...], others: tuple[tuple[Frame, ...], ...]) -> StackSample:
    stat = procfs.text(f"/proc/{pid}/task/{pid}/stat").rpartition(")")[2].split()
    scheduler = procfs.text(f"/proc/{pid}/task/{pid}/schedstat").split()
    if not stat:
        return StackSample(pid, main, others)
    return StackSample(pid, main, others, stat[0], int(scheduler[1]) if scheduler else 0, int(stat[MAJOR_FAULTS]))
