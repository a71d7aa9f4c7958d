"""One source of a job's output, read as it grows."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from hangdoc.linux import deadline, user_files
from hangdoc.model.errors import HangdocError
from hangdoc.model.look import LoggedEvent
from hangdoc.parse.hangs.log import HangLog
from hangdoc.parse.oom.log import OomLog

CHUNK = 256 << 10
FEW_LINES = 16 << 10


class Source(Protocol):
    def read(self, offset: int, count: int) -> tuple[bytes, int]:
        """Return up to `count` bytes from `offset` on, and the size of the whole. Raise OSError if that fails."""


class LogFile:
    """A regular file. Reading from a job's pipe or terminal would steal its output, so those are never opened."""

    def __init__(self, path: str, name: str | None = None) -> None:
        """Open `path`, or raise OSError. `name` is the file's own path, where `path` is a link in /proc."""
        self._name = name or path
        self._fd, found = deadline.within(deadline.READING, self._name, lambda: _open_regular(path))
        self.identity = (found.st_dev, found.st_ino)
        user_files.hold(self._fd, self._name)

    @classmethod
    def checked(cls, path: str) -> "LogFile":
        """Open a file that the user has named, or raise HangdocError."""
        try:
            return cls(path)
        except OSError as error:
            raise HangdocError(f"cannot read the log {path}: {error.strerror}") from None

    def read(self, offset: int, count: int) -> tuple[bytes, int]:
        def read_now() -> tuple[bytes, int]:
            size = os.fstat(self._fd).st_size
            return os.pread(self._fd, min(count, size - offset), offset) if size > offset else b"", size

        return self._read_cached(offset, count) or deadline.within(deadline.READING, self._name, read_now)

    def _read_cached(self, offset: int, count: int) -> tuple[bytes, int] | None:
        """Read a few new lines, or none, if the kernel has them at hand. That needs no deadline, and so no thread.

        The byte before `offset` is read too, since its presence shows that the file has not shrunk.
        """
        if not hasattr(os, "RWF_NOWAIT"):  # A Python built for an old glibc, such as conda's, lacks it.
            return None
        start, buffer = max(offset - 1, 0), bytearray(min(count, FEW_LINES))
        try:
            length = os.preadv(self._fd, [buffer], start, os.RWF_NOWAIT)
        except OSError:
            return None
        return (bytes(buffer[offset - start : length]), start + length) if 0 < length < len(buffer) else None

    def close(self) -> None:
        def close_now() -> None:
            user_files.release(self._fd)
            os.close(self._fd)

        # Closing can wait for the file system too. While a read is stuck, the descriptor stays open for it.
        with suppress(OSError):
            deadline.within(deadline.READING, self._name, close_now)


def _open_regular(path: str) -> tuple[int, os.stat_result]:
    fd = os.open(path, os.O_PATH)
    try:
        found = os.fstat(fd)
        if not stat.S_ISREG(found.st_mode):
            raise OSError(0, "it is not a regular file")
        return os.open(f"/proc/self/fd/{fd}", os.O_RDONLY | os.O_NONBLOCK), found
    finally:
        os.close(fd)


class Stream:
    def __init__(self, name: str, source: Source, offset: int = 0) -> None:
        self.name, self.source, self.log = name, source, OomLog()
        self.hangs = HangLog()
        self.skipped = 0
        self.answers = True
        """Whether its file system answered the last read in time."""
        self._offset = offset
        self._failed_at: list[float | None] = []
        self._failures = 0

    def unread(self, most: int) -> Iterator[bytes]:
        """Yield what is new. Where more than `most` bytes are, skip all but the last of them."""
        try:
            chunk, size = self.source.read(self._offset, CHUNK)
            self.answers = True
            start = self._offset if size >= self._offset else 0  # It shrinks when it is rotated by truncating.
            if size - start > most:
                self.skipped += size - most - start
                start = size - most
            if start != self._offset:
                self._offset = start
                chunk, _ = self.source.read(start, CHUNK)
            while chunk:
                self._offset += len(chunk)
                yield chunk
                chunk = self.source.read(self._offset, CHUNK)[0] if self._offset < size else b""
        except OSError as error:
            self.answers = not isinstance(error, deadline.NoAnswer)

    def note_failures(self, now: float | None) -> bool:
        """Date the failed allocations that the log has just been fed, and return whether there were any."""
        if self.log.failures == self._failures:
            return False
        self._failures = self.log.failures
        count = sum(event.severity == "error" for event in self.log.events())
        del self._failed_at[count:]  # An error's later lines may show that it is not about memory.
        self._failed_at += [now] * (count - len(self._failed_at))
        if self.log.dropped and self._failed_at:
            self._failed_at[-1] = now
        return True

    def events(self) -> tuple[LoggedEvent, ...]:
        moments = iter(self._failed_at)
        return tuple(
            LoggedEvent(event, next(moments, None) if event.severity == "error" else None)
            for event in self.log.events()
        )
