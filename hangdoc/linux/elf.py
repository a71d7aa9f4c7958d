"""A loaded library's unwind tables, read from the process itself so that they are right wherever its file is."""

import struct
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from hangdoc.linux.memory import LARGEST_READ, Memory, Unreadable

MAGIC = b"\x7fELF\2\1"  # 64 bits, little-endian
HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
ET_EXEC, ET_CORE = 2, 4
NT_PRSTATUS, NT_PRFPREG, NT_PRPSINFO = 1, 2, 3
PT_LOAD, PT_NOTE, PT_GNU_EH_FRAME = 1, 4, 0x6474_E550
# Version 1; a 4-byte relative pointer to .eh_frame, a 4-byte count, and a table of 4-byte offsets from this header.
SEARCH_TABLE = b"\x01\x1b\x03\x3b"
LARGEST_RECORD = 1 << 20
FUNCTION_SIZE_AT = 12
"""Where an FDE has the size of its function, in the 4-byte encoding that compilers and linkers use."""


class Header(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int = 1
    entry: int = 0
    segments_at: int = 0
    sections_at: int = 0
    flags: int = 0
    size: int = HEADER.size
    segment_size: int = SEGMENT.size
    segments: int = 0
    section_size: int = SECTION.size
    sections: int = 0
    names_section: int = 0


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    memory_size: int
    align: int


class Section(NamedTuple):
    name: int = 0
    type: int = 0
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    align: int = 0
    entry_size: int = 0


def parse_header(data: bytes) -> Header:
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        raise Unreadable("not a 64-bit ELF image")
    return Header._make(HEADER.unpack_from(data))


class Image:
    """An ELF file as it is mapped at `start`."""

    def __init__(self, memory: Memory, start: int) -> None:
        self._memory = memory
        header = parse_header(memory.read(start, HEADER.size))
        table = memory.read(start + header.segments_at, header.segments * SEGMENT.size)
        self._segments = [Segment._make(fields) for fields in SEGMENT.iter_unpack(table)]
        loads = [segment for segment in self._segments if segment.type == PT_LOAD]
        if not loads:
            raise Unreadable("an ELF image with nothing loaded")
        self.bias = start - (loads[0].address - loads[0].offset)
        self.extent = range(start, self.bias + loads[-1].address + loads[-1].memory_size)

    def unwind_records(self, addresses: set[int]) -> dict[int, bytes]:
        """The `.eh_frame` records (each FDE and its CIE) that could cover these addresses, by where they lie."""
        base, functions, places = self._search_table
        records = {}
        for index in {bisect_right(functions, address - base) - 1 for address in addresses} - {-1}:
            place = base + places[index]
            records[place] = self._record(place)
            common = place + 4 - int.from_bytes(records[place][4:8], "little")
            if common not in records:
                records[common] = self._record(common)
        return records

    def function_at(self, address: int) -> range:
        """Return the extent of the function that has an unwind record and this address in it, or an empty range."""
        base, functions, places = self._search_table
        if (index := bisect_right(functions, address - base) - 1) < 0:
            return range(0)
        start = base + functions[index]
        extent = range(start, start + self._memory.int32(base + places[index] + FUNCTION_SIZE_AT))
        return extent if address in extent else range(0)

    def _record(self, address: int) -> bytes:
        length = self._memory.int32(address)
        if not 4 <= length <= LARGEST_RECORD:
            raise Unreadable(f"an unwind record of {length} bytes")
        return self._memory.read(address, 4 + length)

    @cached_property
    def _search_table(self) -> tuple[int, memoryview, memoryview]:
        base = next((self.bias + s.address for s in self._segments if s.type == PT_GNU_EH_FRAME), 0)
        if self._memory.read(base, 4) != SEARCH_TABLE:
            raise Unreadable("no search table for its unwind records")
        size = min(8 * self._memory.int32(base + 8), 8 * LARGEST_READ)
        parts = (self._memory.read(base + 12 + at, min(LARGEST_READ, size - at)) for at in range(0, size, LARGEST_READ))
        table = memoryview(b"".join(parts)).cast("i")
        return base, table[::2], table[1::2]
