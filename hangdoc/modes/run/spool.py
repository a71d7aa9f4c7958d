"""The newest of the relayed output, kept in memory for the watcher. Writing to it never waits for a reader."""

import os

from hangdoc.linux.system_calls import memory_file

SIZE = 8 << 20
"""Bytes of output that the ring buffer holds."""
COUNTER = 8
"""The size in bytes of the file's header, which counts all the bytes ever written."""


class Spool:
    def __init__(self) -> None:
        self.fd = memory_file("hangdoc-output")

    def write(self, data: bytes) -> None:
        written = self.size()
        start = written % SIZE
        os.pwrite(self.fd, data[: SIZE - start], COUNTER + start)
        if start + len(data) > SIZE:
            os.pwrite(self.fd, data[SIZE - start :], COUNTER)
        os.pwrite(self.fd, (written + len(data)).to_bytes(COUNTER, "little"), 0)

    def size(self) -> int:
        """How much has ever been written, of which the last SIZE bytes can be read."""
        return int.from_bytes(os.pread(self.fd, COUNTER, 0), "little")

    def read(self, offset: int, count: int) -> tuple[bytes, int]:
        start, size = offset % SIZE, self.size()
        return os.pread(self.fd, max(0, min(count, SIZE - start, size - offset)), COUNTER + start), size
