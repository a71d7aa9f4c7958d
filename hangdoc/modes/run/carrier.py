"""Copy one stream of the job's output to its destination, without tearing a write that would have arrived whole.

Ranks often share one pipe, and rely on the kernel never to mix a write of up to PIPE_BUF bytes with another's. A pipe
keeps no marks between writes, but it never spreads such a write over two of its pages. So the pages are handed on as
they are, by tee(2) and splice(2).
"""

import os
import select
from contextlib import suppress

from hangdoc.linux.system_calls import splice, tee

CHUNK = 1 << 16
ALL = 1 << 30
REST_OF_A_LINE = 0.005
"""Seconds for which the start of a line from a terminal waits for its end."""


class Carrier:
    def __init__(self, source: int, destination: int) -> None:
        self._source, self._destination = source, destination
        self._pages, self._pages_inlet = os.pipe()
        self._has_pages = False
        self._unfinished = b""

    def take(self) -> bytes | None:
        """Return what the job has written, for `deliver`, or None once the last writer has gone."""
        try:
            return self._take_pages()
        except BlockingIOError:
            return b""
        except OSError:  # The source is a terminal, or a sandbox refuses tee(2).
            return self._take_lines()

    def deliver(self, data: bytes) -> None:
        """Pass on what `take` has returned. Raise OSError if the destination is gone."""
        # Each page that is handed on fills a slot of the destination, where short writes would share one.
        done = self._splice(len(data)) if self._has_pages and len(data) > select.PIPE_BUF else 0
        if self._has_pages and done < len(data):
            os.read(self._pages, len(data) - done)
        self._has_pages = False
        while done < len(data):
            try:
                done += os.write(self._destination, data[done:])
            except BlockingIOError:
                select.select([], [self._destination], [])

    def _take_pages(self) -> bytes | None:
        count = tee(self._source, self._pages_inlet, ALL)
        self._has_pages = count > 0
        return os.read(self._source, count) if count else None

    def _take_lines(self) -> bytes | None:
        """Read a source that has no pages. It is cut anywhere, so the end of a line stands in for that of a write."""
        data, self._unfinished = self._unfinished, b""
        try:
            data += os.read(self._source, CHUNK)
        except BlockingIOError:
            return data
        except OSError:  # A terminal's way to say that its last writer has gone.
            return data or None
        end = data.rfind(b"\n") + 1
        if 0 < end < len(data) and select.select([self._source], [], [], REST_OF_A_LINE)[0]:
            data, self._unfinished = data[:end], data[end:]
        return data or None

    def _splice(self, count: int) -> int:
        """Hand on this many bytes, and return how many went. A write then finds out why the others did not."""
        done = 0
        with suppress(OSError):
            while done < count:
                try:
                    done += splice(self._pages, self._destination, count - done)
                except BlockingIOError:
                    select.select([], [self._destination], [])
        return done
