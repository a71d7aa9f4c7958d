"""Reads a whole saved log, from a path or standard input, in flat memory."""

import bz2
import gzip
import io
import itertools
import lzma
import re
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from hangdoc.model.errors import HangdocError
from hangdoc.parse.text.line_order import newest_first
from hangdoc.parse.text.lines import LineBuffer, Transcoder

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BLOCK = 1 << 17
_OTHER_ARCHIVES = {
    b"PK\x03\x04": "a zip archive",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"7z\xbc\xaf": "a 7z archive",
}


def name_of(path: str | Path) -> str:
    return "standard input" if path == "-" else str(path)


def read_blocks(path: str | Path, gaps: list[str]) -> Iterator[bytes]:
    """The file's text as UTF-8, unpacked and oldest line first. What cannot be read is noted in `gaps`."""
    name = name_of(path)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            start = file.read(_BLOCK)
            rest = iter(lambda: file.read(_BLOCK), b"")
            blocks = map(Transcoder().convert, _unpacked(start, rest, name, gaps))
            head = next(blocks, b"")
            whole = itertools.chain([head], blocks)
            yield from _backwards(whole) if newest_first(head) else whole
    except IsADirectoryError:
        raise HangdocError(f"{name} is a folder. Name the log files in it.") from None
    except OSError as error:
        raise HangdocError(
            f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
        ) from None


class _Joined(io.RawIOBase):
    """A stream over blocks, to put back the first bytes of a pipe once they have told how it is packed."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._current.readinto(buffer):
            return count
        self._current = io.BytesIO(next(self._blocks, b""))
        return self._current.readinto(buffer)


def _unpacked(start: bytes, rest: Iterator[bytes], name: str, gaps: list[str]) -> Iterator[bytes]:
    blocks = itertools.chain([start], rest)
    if kind := _OTHER_ARCHIVES.get(start[:4]):
        raise HangdocError(f"{name} is {kind}. Unpack it, and name the log inside.")
    packed = io.BufferedReader(_Joined(blocks))
    file: io.BufferedIOBase
    if start.startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=packed)
    elif re.match(rb"BZh\d1AY", start):
        file = bz2.BZ2File(packed)
    elif start.startswith(b"\xfd7zXZ"):
        file = lzma.LZMAFile(packed)  # noqa: SIM115
    else:
        yield from blocks
        return
    block, total = b"", 0
    try:
        # Unlike read, read1 hands over what came before the damage.
        while piece := file.read1(_BLOCK):
            block += piece
            total += len(piece)
            if len(block) >= _BLOCK:
                yield block
                block = b""
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if not total:
            raise HangdocError(f"Cannot unpack {name}: {error}. Copy the file again.") from None
        gaps.append(f"{name} is cut off or damaged; only its first {total} bytes could be unpacked.")
    yield block


def _backwards(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The lines in reverse order, by way of a file, since the input may be a pipe and larger than memory."""
    buffer = LineBuffer()
    lengths = []
    with tempfile.SpooledTemporaryFile(max_size=8 * _BLOCK) as spool:
        for block in blocks:
            lengths.append(spool.write(buffer.complete(block)))
        if buffer.unfinished:
            yield buffer.unfinished + b"\n"
        end = spool.tell()
        for length in reversed(lengths):
            end -= length
            spool.seek(end)
            yield b"".join(reversed(spool.read(length).splitlines(keepends=True)))
