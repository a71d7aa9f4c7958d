"""One source of a job's output, read as it grows."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from hangdoc.errors import HangdocError
from hangdoc.model.memory import OomEvent
from hangdoc.parse.oom.log import OomLog

CHUNK = 256 << 10


class Source(Protocol):
    def size(self) -> int: ...

    def read(self, offset: int, count: int) -> bytes: ...


class LogFile:
    """A regular file. Reading from a job's pipe or terminal would steal its output, so those are never opened."""

    def __init__(self, path: str) -> None:
        """Raises OSError."""
        fd = os.open(path, os.O_PATH)
        try:
            found = os.fstat(fd)
            if not stat.S_ISREG(found.st_mode):
                raise OSError(0, "it is not a regular file")
            self._fd = os.open(f"/proc/self/fd/{fd}", os.O_RDONLY | os.O_NONBLOCK)
        finally:
            os.close(fd)
        self.identity = (found.st_dev, found.st_ino)

    @classmethod
    def checked(cls, path: str) -> "LogFile":
        try:
            return cls(path)
        except OSError as error:
            raise HangdocError(f"cannot read the log {path}: {error.strerror}") from None

    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def read(self, offset: int, count: int) -> bytes:
        return os.pread(self._fd, count, offset)

    def close(self) -> None:
        os.close(self._fd)


class Stream:
    def __init__(self, name: str, source: Source, offset: int = 0) -> None:
        self.name, self.source, self.log = name, source, OomLog()
        self.skipped = 0
        self._offset = offset
        self._failed_at: list[float | None] = []
        self._failures = 0

    def unread(self, most: int) -> Iterator[bytes]:
        """Where more than `most` bytes are new, the last of them."""
        with suppress(OSError):
            size = self.source.size()
            if size < self._offset:  # Rotated by copying and truncating.
                self._offset = 0
            if size - self._offset > most:
                self.skipped += size - most - self._offset
                self._offset = size - most
            while self._offset < size and (chunk := self.source.read(self._offset, min(CHUNK, size - self._offset))):
                self._offset += len(chunk)
                yield chunk

    def note_failures(self, now: float | None) -> bool:
        """Whether what was just fed reported a failed allocation."""
        if self.log.failures == self._failures:
            return False
        self._failures = self.log.failures
        count = sum(event.severity == "error" for event in self.log.events())
        self._failed_at += [now] * (count - len(self._failed_at))
        if self.log.dropped and self._failed_at:
            self._failed_at[-1] = now
        return True

    def events(self) -> list[tuple[OomEvent, float | None]]:
        """Each with when it was seen, if it is a failure that came while hangdoc watched."""
        moments = iter(self._failed_at)
        return [(event, next(moments, None) if event.severity == "error" else None) for event in self.log.events()]
