"""Write what an unwinder needs: a core of registers and stacks, and each library's unwind records.

The files live in memory and have no name, so they need no disk, and no crash leaves the job's stacks lying about.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple

from hangdoc.capture.native.stack_copy import ThreadCopy
from hangdoc.linux import elf
from hangdoc.linux.arch import Architecture
from hangdoc.linux.system_calls import memory_file

IDENT = elf.MAGIC + b"\1\3"  # version 1, GNU/Linux
SHT_PROGBITS, SHT_STRTAB, SHT_NOBITS = 1, 3, 8
SHF_ALLOC, SHF_EXECINSTR = 2, 4
PRSTATUS_PID, PRSTATUS_REGISTERS = 32, 112
PRPSINFO_WITH_PID = "<24xi108x"
SECTION_NAMES = b"\0.text\0.eh_frame\0.shstrtab\0"
# A CIE that no FDE refers to: id 0, version 1, no augmentation, alignments 1 and -8, return address in column 16.
FILLER = b"\0\0\0\0\1\0\1\x78\x10"
RECORDS_AT = 4096

Place = tuple[int, bool]
"""A frame's address, and whether that is where a call returns to rather than where the thread was."""


class Trace(NamedTuple):
    """What an unwinder finds of one thread."""

    places: list[Place]
    sp: int | None
    """The stack pointer in the last of those frames, and next its frame pointer. Either may not be known."""
    frame_pointer: int | None


class UnwindTable(NamedTuple):
    code: range
    records: dict[int, bytes]


class Unwinding(NamedTuple):
    """What an unwinder is asked to do."""

    threads: list[ThreadCopy]
    libraries: list[int]
    """The descriptor of each library's file of unwind records."""
    code: list[range]
    """Where the code of those libraries lies."""
    architecture: Architecture
    deepest: int
    """The most frames that are wanted of one thread."""


@contextmanager
def core(threads: list[ThreadCopy], architecture: Architecture, zeros: Sequence[range] = ()) -> Iterator[int]:
    """Yield the descriptor of a core of these threads, in which the addresses in `zeros` can be read too."""
    with open(memory_file("hangdoc"), "wb") as file:
        _write_core(file, threads, architecture, zeros)
        yield file.fileno()


@contextmanager
def libraries(tables: list[UnwindTable], architecture: Architecture) -> Iterator[list[int]]:
    """Yield the descriptor of a library for each table."""
    with ExitStack() as cleanup:
        files = [cleanup.enter_context(open(memory_file("hangdoc"), "wb")) for _ in tables]
        for file, table in zip(files, tables, strict=True):
            _write_unwind_table(file, table.code, table.records, architecture)
        yield [file.fileno() for file in files]


def _write_core(core: BinaryIO, threads: list[ThreadCopy], architecture: Architecture, zeros: Sequence[range]) -> None:
    # libdw refuses a core that does not say which process it is of.
    notes = bytearray(_note(elf.NT_PRPSINFO, struct.pack(PRPSINFO_WITH_PID, threads[0].tid)))
    for thread in threads:
        status = bytearray(architecture.prstatus_size)
        struct.pack_into("<i", status, PRSTATUS_PID, thread.tid)
        status[PRSTATUS_REGISTERS : PRSTATUS_REGISTERS + len(thread.registers)] = thread.registers
        notes += _note(elf.NT_PRSTATUS, bytes(status))
    stacks = [(address, data) for thread in threads for address, data in thread.stacks.items() if data]
    offset = elf.HEADER.size + elf.SEGMENT.size * (1 + len(stacks) + len(zeros))
    segments = [elf.Segment(elf.PT_NOTE, 0, offset, 0, 0, len(notes), 0, 4)]
    offset += len(notes)
    for address, data in stacks:
        segments.append(elf.Segment(elf.PT_LOAD, 6, offset, address, 0, len(data), len(data), 1))
        offset += len(data)
    segments += [elf.Segment(elf.PT_LOAD, 5, offset, span.start, 0, 0, len(span), 1) for span in zeros]
    header = elf.Header(
        IDENT, elf.ET_CORE, architecture.elf_machine, segments_at=elf.HEADER.size, segments=len(segments)
    )
    core.writelines([elf.HEADER.pack(*header), *(elf.SEGMENT.pack(*segment) for segment in segments), notes])
    core.writelines(data for _, data in stacks)
    core.flush()


def _note(kind: int, content: bytes) -> bytes:
    return struct.pack("<III8s", 5, len(content), kind, b"CORE") + content


def _write_unwind_table(library: BinaryIO, code: range, records: dict[int, bytes], architecture: Architecture) -> None:
    """A sparse library with only these `.eh_frame` records, at their addresses in the process.

    Records hold addresses relative to themselves, so each stays in its place, and a filler spans each gap. That spares
    the unwinder from parsing the other half a million in a library like TensorFlow's.
    """
    places = sorted(records)
    first, end = places[0], places[-1] + len(records[places[-1]])
    segment = elf.Segment(elf.PT_LOAD, 5, 0, code.start, 0, 0, len(code), 1)
    sections_at = elf.HEADER.size + elf.SEGMENT.size
    names_at = sections_at + 4 * elf.SECTION.size
    sections = [
        elf.Section(),
        elf.Section(1, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, code.start, RECORDS_AT, len(code)),
        elf.Section(7, SHT_PROGBITS, SHF_ALLOC, first, RECORDS_AT, end - first),
        elf.Section(17, SHT_STRTAB, offset=names_at, size=len(SECTION_NAMES)),
    ]
    header = elf.Header(IDENT, elf.ET_EXEC, architecture.elf_machine, segments_at=elf.HEADER.size, segments=1)
    header = header._replace(sections_at=sections_at, sections=len(sections), names_section=3)
    library.writelines([elf.HEADER.pack(*header), elf.SEGMENT.pack(*segment)])
    library.writelines([*(elf.SECTION.pack(*section) for section in sections), SECTION_NAMES])
    for place, following in zip(places, [*places[1:], end], strict=True):
        library.seek(RECORDS_AT + place - first)
        library.write(records[place])
        if (gap := following - place - len(records[place])) > 0:
            library.write((struct.pack("<I", max(gap - 4, 0)) + FILLER)[:gap])
    library.flush()
