"""Read Python's stacks from the interpreters' own lists of threads, where py-spy fails or leaves frames out.

Unlike py-spy, this does not tell which thread holds the GIL.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from hangdoc.capture import pthreads
from hangdoc.capture.cpython import frames, layouts
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.pyspy import PythonFrame, PythonStack
from hangdoc.capture.cpython.variables import Variables
from hangdoc.linux.memory import WORD, Unreadable, as_words

MOST_LISTED = 50_000
STACK_SEARCHED = 8192
"""Bytes above a waiting thread's stack pointer that are searched for the address of its state."""


class ThreadList:
    """The threads of every interpreter of one process. Its methods raise Unreadable where a list is torn."""

    def __init__(self, objects: Objects, runtime_state: int, stack_pointers: Iterable[int]) -> None:
        """Without the address of `_PyRuntime`, the threads that wait at these stack pointers lead to an interpreter."""
        self._objects, self._variables = objects, Variables(objects.heap)
        memory, layout = objects.memory, objects.layout
        if runtime_state:
            first = memory.word(runtime_state + layout.runtime_interpreters)
        else:
            first = memory.word(_any_state(objects, stack_pointers) + layouts.STATE_INTERPRETER)
        self._qualified_names: dict[int, str] = {}
        self.interpreters = list(self._linked(first, layout.interpreter_next))

    def stacks(self) -> list[PythonStack]:
        if not self.interpreters:
            raise Unreadable("no interpreter")
        return [self._stack(ident, addresses) for ident, addresses in self._frames().items()]

    def completed(self, dump: list[PythonStack]) -> tuple[list[PythonStack], list[int]]:
        """Return py-spy's stacks with the frames that it left out, and the idents whose frames cannot be read."""
        stacks, unreadable = list(dump), []
        places = {stack.thread_id: index for index, stack in enumerate(dump) if stack.frames}
        places = {stack.thread_id: index for index, stack in enumerate(dump)} | places
        for ident, addresses in self._frames().items():
            if len(addresses) <= (len(dump[places[ident]].frames) if ident in places else 0):
                continue
            try:
                stack = self._stack(ident, addresses)
            except Unreadable:
                unreadable.append(ident)
                continue
            if ident in places:
                theirs = dump[places[ident]]
                name = theirs.thread_name or stack.thread_name
                stacks[places[ident]] = replace(theirs, frames=stack.frames, thread_name=name)
            elif len(self.interpreters) > 1:  # Otherwise it has only just started.
                stacks.append(stack)
        return stacks, unreadable

    def _frames(self) -> dict[int, list[int]]:
        """Return each thread's frames by its ident. Those in a newer interpreter are taken to be the inner ones."""
        memory, layout = self._objects.memory, self._objects.layout
        found: dict[int, list[int]] = {}
        for interpreter in self.interpreters:
            own: dict[int, list[int]] = {}
            for state in self._linked(memory.word(interpreter + layout.interpreter_threads), layouts.STATE_NEXT):
                # An older state with the same ident is of a thread that has vanished.
                ident = memory.word(state + layout.state_thread_id)
                own[ident] = own.get(ident) or frames.frames(self._objects, state)
            for ident, addresses in own.items():
                found.setdefault(ident, []).extend(addresses)
        return found

    def _linked(self, member: int, link: int) -> Iterator[int]:
        seen: set[int] = set()
        while member:
            if member in seen or len(seen) == MOST_LISTED:
                raise Unreadable("a list without end")
            seen.add(member)
            yield member
            member = self._objects.memory.word(member + link)

    def _stack(self, ident: int, addresses: list[int]) -> PythonStack:
        found = tuple(map(self._frame, addresses))
        name = None
        if found and found[-1].filename.endswith("/threading.py"):
            with suppress(Unreadable):
                name = self._variables.heap.text(self._variables.value(addresses[-1], "self._name"))
        return PythonStack(ident, found, name or None)

    def _frame(self, address: int) -> PythonFrame:
        """Describe a frame as py-spy does, with the marks that tell where a call of the evaluator begins."""
        memory, layout, heap = self._objects.memory, self._objects.layout, self._variables.heap
        head = memory.read(address, layout.frame_locals)
        words, place = as_words(head), self._variables.place_in(head)
        if layout.minor < 11:
            return PythonFrame(place.function, place.file or "", place.line or 0, is_entry=True)
        code, caller = words[layout.frame_code // WORD] & ~frames.REFERENCE_TAGS, words[layout.frame_back // WORD]
        if code not in self._qualified_names:
            self._qualified_names[code] = heap.text(memory.word(code + heap.offsets.code.name + WORD))
        is_entry = layout.minor == 11 and bool(head[layouts.FRAME_IS_ENTRY_3_11])
        is_shim_entry = bool(caller) and frames.is_shim(self._objects, caller)
        return PythonFrame(self._qualified_names[code], place.file or "", place.line or 0, is_entry, is_shim_entry)


def _any_state(objects: Objects, stack_pointers: Iterable[int]) -> int:
    for stack_pointer in stack_pointers:
        for pointer in objects.memory.pointers(stack_pointer, STACK_SEARCHED):
            with suppress(Unreadable):
                ident = objects.memory.word(pointer + objects.layout.state_thread_id)
                if pthreads.is_descriptor(objects.memory, ident) and frames.thread_state(objects, ident) == pointer:
                    return pointer
    raise Unreadable("no waiting thread runs Python")
