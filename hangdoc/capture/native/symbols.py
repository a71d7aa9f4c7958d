"""Name a few addresses in one pass over a library's symbol table, and demangle only those names."""

import ctypes
import os
import re
import stat
import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial

from hangdoc.linux import elf, procfs
from hangdoc.linux.memory import LARGEST_READ, Memory, Unreadable
from hangdoc.linux.system_calls import libc

SHT_SYMTAB, SHT_DYNSYM = 2, 11
FUNCTION_TYPES = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
SYMBOL = struct.Struct("<IB3xQQ")  # name, type, address, size
SYMBOL_SIZE = SYMBOL.size
ADDRESS_AT, SIZE_AT = 8, 16
BLOCK = 1 << 16
ONE_OF_EIGHT = bytes(1 << byte % 8 for byte in range(256))
IS_SET = bytes([0, *[1] * 255])
CHUNK = SYMBOL_SIZE << 13
LARGEST_TABLE = 1 << 30
LONGEST_NAME = 4096

Reader = Callable[[int, int], bytes]
"""A function that takes an offset and a size, and returns those bytes of a library."""
_variables: dict[tuple[str, int, re.Pattern[bytes]], int | None] = {}


def names(pid: int, header: procfs.Mapping, offsets: set[int]) -> dict[int, str]:
    """The function at each of these offsets that has a symbol. Raises Unreadable if the library cannot be opened."""
    if header.path == "[vdso]":
        with Memory(pid) as memory:
            return _search(lambda offset, size: memory.some(header.start + offset, size), sorted(offsets))
    fd = _open_mapped_file(pid, header)
    try:
        return _search(partial(_read_at, fd), sorted(offsets))
    finally:
        os.close(fd)


def offset_of_variable(pid: int, header: procfs.Mapping, name: re.Pattern[bytes]) -> int | None:
    """Return where in a library the variable lies whose mangled name, with its closing zero, matches."""
    key = (header.device, header.inode, name)
    if key not in _variables:
        fd = _open_mapped_file(pid, header)
        try:
            _variables[key] = _find(partial(_read_at, fd), name)
        finally:
            os.close(fd)
    return _variables[key]


def offset_of_export(pid: int, header: procfs.Mapping, name: bytes) -> int | None:
    """Return where a small library has what it exports by this name. Raises Unreadable if it cannot be opened."""
    fd = _open_mapped_file(pid, header)
    try:
        for table, strings in _tables(partial(_read_at, fd))[-1:]:
            text, data = (_read_at(fd, part.offset, min(part.size, LARGEST_READ)) for part in (strings, table))
            for name_at, _, address, _ in SYMBOL.iter_unpack(data[: len(data) // SYMBOL_SIZE * SYMBOL_SIZE]):
                if text.startswith(name + b"\0", name_at):
                    return int(address) or None
    finally:
        os.close(fd)
    return None


def _find(read: Reader, name: re.Pattern[bytes]) -> int | None:
    for table, strings in _tables(read)[:1]:
        starts = range(0, min(strings.size, LARGEST_TABLE), CHUNK)
        matches = ((start, name.search(read(strings.offset + start, CHUNK + LONGEST_NAME))) for start in starts)
        name_at = next((start + match.start() for start, match in matches if match), None)
        for start in range(0, min(table.size, LARGEST_TABLE), CHUNK) if name_at is not None else ():
            data = read(table.offset + start, min(CHUNK, table.size - start))
            names = memoryview(data)[: len(data) // SYMBOL_SIZE * SYMBOL_SIZE].cast("I")[:: SYMBOL_SIZE // 4].tolist()
            if name_at in names:
                return int(SYMBOL.unpack_from(data, names.index(name_at) * SYMBOL_SIZE)[2]) or None
    return None


def _read_at(fd: int, offset: int, size: int) -> bytes:
    try:
        return os.pread(fd, size, offset)
    except (OSError, OverflowError) as error:
        raise Unreadable(str(error)) from None


def _open_mapped_file(pid: int, header: procfs.Mapping) -> int:
    """Open the very file that the process has mapped.

    Opened by its path alone, a container's library or a replaced one would silently give the wrong names.
    """
    with suppress(OSError):
        return os.open(f"/proc/{pid}/map_files/{header.start:x}-{header.end:x}", os.O_RDONLY | os.O_NONBLOCK)
    for path in (f"/proc/{pid}/root{header.path}", f"/proc/{pid}/exe"):
        with suppress(OSError):
            found = os.stat(path)
            if stat.S_ISREG(found.st_mode) and found.st_ino == header.inode:
                return os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    raise Unreadable("it was deleted or replaced, and only root can open the original")


def _tables(read: Reader) -> list[tuple[elf.Section, elf.Section]]:
    """Return each symbol table with its strings, the fullest first."""
    header = elf.parse_header(read(0, elf.HEADER.size))
    data = read(header.sections_at, header.sections * elf.SECTION.size)
    if len(data) != header.sections * elf.SECTION.size:
        raise Unreadable("its section table is cut short")
    sections = [elf.Section._make(fields) for fields in elf.SECTION.iter_unpack(data)]
    tables = [s for kind in (SHT_SYMTAB, SHT_DYNSYM) for s in sections if s.type == kind and s.link < len(sections)]
    return [(table, sections[table.link]) for table in tables]


def _search(read: Reader, wanted: list[int]) -> dict[int, str]:
    found: dict[int, bytes] = {}
    for table, strings in _tables(read)[:1]:
        for offset, name_at in _covering(read, table, wanted):
            name = read(strings.offset + name_at, LONGEST_NAME).partition(b"\0")[0].partition(b"@")[0]
            # Of several names for one function, the public one has the fewest leading underscores.
            found[offset] = min(name, found.get(offset, name), key=lambda n: (len(n) - len(n.lstrip(b"_")), len(n)))
    return {offset: _demangle(name) for offset, name in found.items()}


def _covering(read: Reader, table: elf.Section, wanted: list[int]) -> Iterator[tuple[int, int]]:
    """Each wanted address that a function covers, and where that function's name lies."""
    bounds = [*wanted, 1 << 66]
    blocks = bytearray(256)
    for block in {max(address - back, 0) // BLOCK for address in wanted for back in (0, BLOCK)}:
        blocks[block & 0xFF] |= ONE_OF_EIGHT[block >> 8 & 0xFF]
    for start in range(0, min(table.size, LARGEST_TABLE), CHUNK):
        data = read(table.offset + start, min(CHUNK, table.size - start))
        if len(data) < SYMBOL_SIZE:
            return
        for number in _candidates(data, blocks):
            name_at, kind, address, size = SYMBOL.unpack_from(data, number * SYMBOL_SIZE)
            index = bisect_left(bounds, address)
            while bounds[index] < address + size and kind & 0xF in FUNCTION_TYPES:
                yield bounds[index], name_at
                index += 1


def _candidates(data: bytes, blocks: bytearray) -> list[int]:
    """The symbols that begin in a wanted 64 KiB block, and those that are longer than one.

    TensorFlow has over a million, too many for a loop. So one byte of every symbol is taken at once, as a column, and
    columns are combined as long integers. An address's third byte indexes `blocks`, and its fourth picks a bit there.
    """
    count = len(data) // SYMBOL_SIZE

    def column(offset: int, meaning: bytes | bytearray) -> int:
        return int.from_bytes(data[offset : count * SYMBOL_SIZE : SYMBOL_SIZE].translate(meaning), "little")

    near = column(ADDRESS_AT + 2, blocks) & column(ADDRESS_AT + 3, ONE_OF_EIGHT)
    long = column(SIZE_AT + 2, IS_SET) | column(SIZE_AT + 3, IS_SET)
    return [found.start() for found in re.finditer(b"\1", (near | long).to_bytes(count, "little").translate(IS_SET))]


@cache
def demangler() -> Callable[..., int | None] | None:
    try:
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except (OSError, AttributeError):
        return None
    demangle.restype = ctypes.c_void_p
    return demangle


def _demangle(name: bytes) -> str:
    demangle = demangler() if name.startswith(b"_Z") else None
    if demangle and (plain := demangle(name, None, None, None)):
        name = ctypes.string_at(plain)[:LONGEST_NAME]
        libc.free(ctypes.c_void_p(plain))
    return name.decode(errors="replace")
