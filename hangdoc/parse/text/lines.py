"""Turns a stream of bytes, however it is encoded and cut up, into UTF-8 lines of bounded length."""

import codecs
from collections import deque

MAX_LINE = 8192
"""The most bytes that are kept of a line: half from its start and half from its end."""


def shorten(line: bytes) -> bytes:
    return line if len(line) <= MAX_LINE else line[: MAX_LINE // 2] + line[-MAX_LINE // 2 :]


class Transcoder:
    """Any of UTF-8, UTF-16 and UTF-32 in, UTF-8 out. Invalid bytes pass through."""

    def __init__(self) -> None:
        self._start: bytes | None = b""
        self._utf16: codecs.IncrementalDecoder | None = None

    def convert(self, data: bytes) -> bytes:
        if self._start is not None:
            data = self._start + data
            if len(data) < 2:
                self._start = data
                return b""
            self._start = None
            if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                self._utf16 = codecs.getincrementaldecoder("utf-16")("replace")
        if self._utf16:
            data = self._utf16.decode(data).encode()
        # Without its zeros, the ASCII in any wide encoding reads right: no BOM is needed, and encodings may be mixed.
        return data.replace(b"\0", b"") if b"\0" in data else data


class LineBuffer:
    """Holds back an unfinished line. A carriage return ends a line too, as progress bars use it."""

    def __init__(self) -> None:
        self.unfinished = b""
        self._after_return = False

    def complete(self, data: bytes) -> bytes:
        """The lines that `data` finishes, each ending in a newline."""
        if not data:
            return b""
        skip = self._after_return and data.startswith(b"\n")
        self._after_return = data.endswith(b"\r")
        if skip:
            data = data[1:]
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = self.unfinished + data
        end = data.rfind(b"\n") + 1
        self.unfinished = shorten(data[end:])
        return data[:end]


class Tail:
    """The last lines that are not blank, each as a terminal would have left it."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._lines: deque[bytes] = deque(maxlen=length)
        self._unfinished = b""

    def feed(self, data: bytes) -> None:
        data = self._unfinished + data
        end = data.rfind(b"\n")
        self._unfinished = shorten(data[end + 1 :])
        found: list[bytes] = []
        while end > 0 and len(found) < self._length:
            start = data.rfind(b"\n", 0, end)
            if line := _last_written(shorten(data[start + 1 : end])):
                found.append(line)
            end = start
        self._lines.extend(reversed(found))

    def lines(self) -> list[bytes]:
        last = _last_written(self._unfinished)
        return [*self._lines, last][-self._length :] if last else list(self._lines)


def _last_written(line: bytes) -> bytes:
    return line.rstrip().rpartition(b"\r")[2]
