"""Read PyTorch's flight recorder from a rank's memory, with no stop and no GIL.

The layouts follow FlightRecorder.hpp, which the wheels ship, as libstdc++ lays it out on a 64-bit machine.
"""

import math
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from hangdoc.capture.native.symbols import offset_of_variable
from hangdoc.linux import procfs
from hangdoc.linux.memory import WORD, Memory, Unreadable
from hangdoc.model.collectives import Call, GroupRecord, RankRecord
from hangdoc.model.look import CollectiveLook
from hangdoc.parse.hangs.entries import Entry, group_records

BACKENDS = {"libtorch_cpu.so": "gloo", "libtorch_cuda.so": "nccl", "libtorch_hip.so": "nccl"}
"""Whose recorder each library holds."""
INSTANCE = re.compile(rb"_ZZN4c10d14FlightRecorder\w{0,60}3getEvE8instance\0")
TITLE = re.compile(r"([\w-]+:[\w <>-]*)?", re.ASCII)
MOST_ENTRIES, MOST_GROUPS, MOST_RANKS = 4000, 4096, 1 << 20
LONGEST_NAME = 256
MOST_DIMENSIONS = 1 << 16
ATTEMPTS = 3
T = TypeVar("T")

# In the recorder.
ENTRIES = 48  # A vector, followed by its greatest length, the index of the next entry, and the next entry's id.
MAP_SIZE, MAP_ROOT = 48, 16
NODE_CHILDREN, NODE_GROUP_ID, NODE_STATUS, NODE_GROUP_NAME, NODE_RANKS = 16, 32, 40, 64, 96
# In a group's status, which logger.hpp declares.
ENQUEUED, COMPLETED, ENQUEUED_NAME, COMPLETED_NAME, STATUS_END = 0, 16, 24, 88, 120
# In an entry, counted from its group's id.
GROUP_NAME, NUMBER, TRANSFER_NUMBER, PROFILING_NAME = 40, 72, 80, 96
IS_P2P, INPUT_DIMENSIONS, SIZES, RETIRED, END = 176, 224, 368, 488, 496


class Layout(NamedTuple):
    group_id: int
    """The offset of the process group's id in an entry."""
    groups: int
    """The offset of the recorder's map from groups to their ranks, which follows the map of their statuses."""

    @property
    def entry_size(self) -> int:
        return self.group_id + END


LAYOUTS = (Layout(16, 208), Layout(8, 144))
"""Those of PyTorch 2.10 to 2.14, and of 2.8 and 2.9."""


class Recorder(NamedTuple):
    backend: str
    pointer: int
    """The address of the pointer to it, which is null until its first use."""


def read_collectives(pid: int) -> CollectiveLook | None:
    """Return what a process's recorders hold, or None if it has not loaded PyTorch."""
    recorders = find_recorders(pid)
    if recorders is None:
        return None
    if not recorders:
        return _unread(pid, "this build of PyTorch has none that can be found")
    try:
        with Memory(pid) as memory:
            in_use = [recorder for recorder in recorders if memory.word(recorder.pointer)]
            groups = [group for recorder in in_use for group in _read(memory, recorder, _Reader.groups)]
    except Unreadable:
        return _unread(pid, "its layout in this version of PyTorch is not known")
    if not groups and in_use:
        return _unread(pid, "it is off or empty; before PyTorch 2.11, TORCH_FR_BUFFER_SIZE=2000 turns it on")
    return CollectiveLook(pid, RankRecord(tuple(groups)) if groups else None)


def find_recorders(pid: int) -> list[Recorder] | None:
    """Return where a process's recorders are, or None if it has not loaded PyTorch."""
    mappings = procfs.AddressSpace(pid).mappings
    headers = [each for each in mappings if not each.offset and os.path.basename(each.path) in BACKENDS]
    recorders = []
    for header in headers:
        with suppress(Unreadable):
            if offset := offset_of_variable(pid, header, INSTANCE):
                recorders.append(Recorder(BACKENDS[os.path.basename(header.path)], header.start + offset))
    return recorders if headers else None


def latest_call(memory: Memory, recorders: list[Recorder]) -> Call | None:
    """Return the latest call of the recorder that has the most. Its number counts the calls of all groups."""
    try:
        in_use = [recorder for recorder in recorders if memory.word(recorder.pointer)]
        calls = [call for recorder in in_use for call in _read(memory, recorder, _Reader.latest)]
    except Unreadable:
        return None
    return max(calls, key=lambda call: call.number, default=None)


def _unread(pid: int, reason: str) -> CollectiveLook:
    return CollectiveLook(pid, None, (f"No record from PyTorch's flight recorder: {reason}.",))


def _read(memory: Memory, recorder: Recorder, what: Callable[["_Reader"], list[T]]) -> list[T]:
    """Read a recorder by the layout that passes every check. A rank that is running may spoil a reading."""
    for layout in LAYOUTS * ATTEMPTS:
        try:
            return what(_Reader(memory, recorder, layout))
        except Unreadable:
            continue
    raise Unreadable("a flight recorder of an unknown layout")


class _Reader:
    def __init__(self, memory: Memory, recorder: Recorder, layout: Layout) -> None:
        self._memory, self._backend, self._layout = memory, recorder.backend, layout
        self._address = memory.word(recorder.pointer)
        self._start, end, _, self._capacity, self._next, self._next_id = memory.words(self._address + ENTRIES, 6)
        self._count, rest = divmod(end - self._start, layout.entry_size)
        if rest or not 0 <= self._count <= self._capacity or self._next > self._count:
            raise Unreadable("not a vector of entries")
        self._is_whole = self._count == self._next_id <= MOST_ENTRIES

    def latest(self) -> list[Call]:
        entries = map(self._entry, self._entries(1))
        return [Call(self._next_id, finished=each.finished or each.group_id in self._idle_groups()) for each in entries]

    def groups(self) -> list[GroupRecord]:
        entries = [self._entry(data) for data in self._entries(MOST_ENTRIES)]
        # gloo lists its groups before they have names, so their ranks are not known. Every rank is in the first.
        members: dict[str, list[int]] = {"0": []} if self._capacity else {}
        members |= {name: ranks for name, ranks in self._members() if name}
        return group_records(entries, members, self._idle_groups(), self._is_whole, self._backend)

    def _entries(self, most: int) -> Iterator[bytes]:
        """Yield the latest entries, oldest first, each from its group's id on."""
        size, wanted = self._layout.entry_size, min(self._count, self._next_id, most)
        for back in range(wanted, 0, -1):
            data = self._memory.read(self._start + (self._next - back) % self._count * size, size)
            entry = data[self._layout.group_id :]
            if _word(data, 0) == self._next_id - back and entry[IS_P2P] <= 1 and entry[RETIRED] <= 1:
                yield entry
            elif back <= wanted / 2 + 1:  # Only the oldest can have been overwritten meanwhile.
                raise Unreadable("not an entry")

    def _entry(self, data: bytes) -> Entry:
        title = self._text(data, PROFILING_NAME)
        if not TITLE.fullmatch(title):
            raise Unreadable("not the name of an operation")
        return Entry(
            group_id=_word(data, 0),
            group=self._text(data, GROUP_NAME),
            number=_word(data, NUMBER),
            transfer_number=_word(data, TRANSFER_NUMBER),
            title=title,
            is_transfer=bool(data[IS_P2P]),
            finished=bool(data[RETIRED]),
            count_elements=partial(self._count_elements, data),
        )

    def _count_elements(self, entry: bytes) -> int:
        sizes, elements = self._numbers(entry, SIZES), 0
        for dimensions in self._numbers(entry, INPUT_DIMENSIONS):
            elements, sizes = elements + math.prod(sizes[:dimensions]), sizes[dimensions:]
        return elements

    def _members(self) -> Iterator[tuple[str, list[int]]]:
        """Yield each group's name and ranks."""
        memory = self._memory
        for node in self._nodes(self._layout.groups):
            start, end = memory.words(node + NODE_RANKS, 2)
            if not 0 <= end - start <= MOST_RANKS * WORD:
                raise Unreadable("not a map of groups")
            ranks = memory.words(start, (end - start) // WORD) if end > start else []
            if any(rank >= MOST_RANKS for rank in ranks):
                raise Unreadable("not a list of ranks")
            yield self._text(memory.read(node + NODE_GROUP_NAME, 2 * WORD), 0), ranks

    def _idle_groups(self) -> set[int]:
        """Return the ids of NCCL's groups whose watchdog has seen the end of the last call that it was given."""
        idle = set()
        for node in self._nodes(self._layout.groups - MAP_SIZE) if self._backend == "nccl" else ():
            status = self._memory.read(self._memory.word(node + NODE_STATUS), STATUS_END)
            # Collectives and transfers are numbered apart, so the numbers alone may be equal by chance.
            enqueued = _word(status, ENQUEUED), self._text(status, ENQUEUED_NAME)
            if enqueued == (_word(status, COMPLETED), self._text(status, COMPLETED_NAME)):
                idle.add(self._memory.word(node + NODE_GROUP_ID))
        return idle

    def _nodes(self, offset: int) -> Iterator[int]:
        """Yield the address of each node of a std::map in the recorder."""
        nodes = [self._memory.word(self._address + offset + MAP_ROOT)]
        for node in filter(None, nodes):
            if len(nodes) > 2 * MOST_GROUPS:
                raise Unreadable("not a map of groups")
            yield node
            nodes += self._memory.words(node + NODE_CHILDREN, 2)

    def _text(self, data: bytes, offset: int) -> str:
        """Read a std::string."""
        address, length = struct.unpack_from("<QQ", data, offset)
        if length > LONGEST_NAME:
            raise Unreadable("not a string")
        return self._memory.read(address, length).decode(errors="replace")

    def _numbers(self, entry: bytes, offset: int) -> list[int]:
        """Read a c10::SmallVector of 64-bit numbers."""
        address, count, capacity = struct.unpack_from("<QII", entry, offset)
        if not count <= capacity <= MOST_DIMENSIONS:
            raise Unreadable("not a vector of sizes")
        return self._memory.words(address, count)


def _word(data: bytes, offset: int) -> int:
    return int.from_bytes(data[offset : offset + WORD], "little")
