"""What a core file says about itself: its process, its threads, the files it had mapped, and whether it is whole."""

import os
import stat
import struct
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hangdoc.linux import elf
from hangdoc.model.errors import HangdocError

PN_XNUM = 0xFFFF
NT_AUXV, NT_FILE = 6, 0x4649_4C45
AT_ENTRY = 9
NOTE = struct.Struct("<III")
PRSTATUS = struct.Struct("<12xh18xi")  # pr_cursig, pr_pid
PRPSINFO = struct.Struct("<24xii8x16s80s")  # pr_pid, pr_ppid, pr_fname, pr_psargs
MAPPING = struct.Struct("<QQQ")  # start, end, offset in pages
MAX_SEGMENTS = 1 << 20
MAX_NOTES = 256 << 20
COMPARED = 1024
"""How many of a library's first bytes are compared with the core's copy. They hold its headers and build id."""
_COMPRESSED = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4", b"\xfd7zXZ": "xz"}


class CoreNotes(NamedTuple):
    pid: int
    ppid: int
    name: str
    command: tuple[str, ...]
    tids: tuple[int, ...]
    signal: int
    machine: int
    executable: str | None
    libraries: dict[str, bytes]
    """Each mapped program or library, with its first bytes if the core has them."""
    size: int
    full_size: int


def is_core(path: str | Path) -> bool:
    """Return whether the path is a core file, even one that is cut off. Nothing is read from a pipe."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return False
        with open(path, "rb") as file:
            start = file.read(18)
    except OSError:
        return False
    return start.startswith(b"\x7fELF") and start[16:] in (b"\4\0", b"\0\4")


def read_notes(path: str | Path) -> CoreNotes:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise HangdocError(f"{path} is not a regular file. Save the core to one, and name that.")
        with open(path, "rb") as file:
            return _read(file, str(path), os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise HangdocError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    except (struct.error, OverflowError, ValueError):
        raise HangdocError(f"{path} is a damaged core file: its tables make no sense. Copy or make it again.") from None


def cut_off(path: str | Path, size: int, full_size: int) -> str:
    return f"{path} is cut off at {size} of at least {full_size} bytes, as by `ulimit -c`, a full disk or a broken copy"


def _header(start: bytes, path: str) -> elf.Header:
    if packer := next((name for magic, name in _COMPRESSED.items() if start.startswith(magic)), None):
        raise HangdocError(f"{path} is compressed with {packer}. Unpack it, or use `coredumpctl dump -o FILE`.")
    if not start:
        raise HangdocError(f"{path} is empty. Check `ulimit -c` and the disk's free space, and make the core again.")
    if not is_core(path):
        raise HangdocError(f"{path} is not a core file. Make one with `gcore PID`.")
    if not start.startswith(elf.MAGIC):
        raise HangdocError(f"{path} is not from a 64-bit little-endian process. Paste gdb's stacks of it instead.")
    return elf.Header._make(elf.HEADER.unpack(start.ljust(elf.HEADER.size, b"\0")))


def _read(file: BinaryIO, path: str, size: int) -> CoreNotes:
    def essential(offset: int, length: int) -> bytes:
        if offset + length > size:
            raise HangdocError(f"{cut_off(path, size, offset + length)}, and its threads are lost. Make it again.")
        return os.pread(file.fileno(), length, offset)

    header = _header(file.read(elf.HEADER.size), path)
    essential(0, elf.HEADER.size)
    count = header.segments
    if count == PN_XNUM:
        count = elf.Section._make(elf.SECTION.unpack(essential(header.sections_at, elf.SECTION.size))).info
    table = essential(header.segments_at, min(count, MAX_SEGMENTS) * elf.SEGMENT.size)
    segments = [elf.Segment._make(fields) for fields in elf.SEGMENT.iter_unpack(table)]
    note_segments = [segment for segment in segments if segment.type == elf.PT_NOTE]
    if sum(segment.file_size for segment in note_segments) > MAX_NOTES:
        raise ValueError("too many notes")
    notes = [note for segment in note_segments for note in _notes(essential(segment.offset, segment.file_size))]
    threads = [PRSTATUS.unpack_from(body) for kind, body in notes if kind == elf.NT_PRSTATUS]
    by_kind = dict(notes)
    if not threads or elf.NT_PRPSINFO not in by_kind:
        raise HangdocError(f"{path} lists no process or no threads: it is damaged, or the core of a whole machine.")
    pid, ppid, name, arguments = PRPSINFO.unpack_from(by_kind[elf.NT_PRPSINFO])
    entry = dict(struct.iter_unpack("<QQ", by_kind.get(NT_AUXV, b""))).get(AT_ENTRY, 0)
    mappings = _mappings(by_kind.get(NT_FILE, bytes(16)))
    return CoreNotes(
        pid,
        ppid,
        _text(name),
        tuple(_text(arguments).split()),
        tuple(dict.fromkeys(tid for _, tid in threads)),
        threads[0][0],
        header.machine,
        next((name for start, end, _, name in mappings if start <= entry < end), None),
        _libraries(file, segments, mappings, size),
        size,
        max(segment.offset + segment.file_size for segment in segments),
    )


def _notes(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + NOTE.size <= len(data):
        name_size, size, kind = NOTE.unpack_from(data, at)
        if not name_size:
            return
        name = at + NOTE.size
        body = name + (name_size + 3 & ~3)
        if data[name : name + name_size] == b"CORE\0":
            yield kind, data[body : body + size]
        at = body + (size + 3 & ~3)


def _mappings(note: bytes) -> list[tuple[int, int, int, str]]:
    names_at = 16 + int.from_bytes(note[:8], "little") * MAPPING.size
    places, names = MAPPING.iter_unpack(note[16:names_at]), note[names_at:].split(b"\0")
    return [(start, end, page, os.fsdecode(name)) for (start, end, page), name in zip(places, names, strict=False)]


def _libraries(
    file: BinaryIO, segments: list[elf.Segment], mappings: list[tuple[int, int, int, str]], size: int
) -> dict[str, bytes]:
    loads = sorted((s for s in segments if s.type == elf.PT_LOAD), key=lambda segment: segment.address)
    found: dict[str, bytes] = {}
    for start, _, page, name in mappings:
        if page or name in found:
            continue
        first = b""
        if index := bisect_right(loads, start, key=lambda segment: segment.address):
            load = loads[index - 1]
            within = start - load.address
            if within + COMPARED <= load.file_size and load.offset + within + COMPARED <= size:
                first = os.pread(file.fileno(), COMPARED, load.offset + within)
        if first.startswith(elf.MAGIC) or (not first and ".so" in os.path.basename(name)):
            found[name] = first
    return found


def _text(field: bytes) -> str:
    return "".join(filter(str.isprintable, field.partition(b"\0")[0].decode(errors="replace")))
