"""Write a recording on a thread of its own, so that a slow or dead disk never holds the watch up."""

import io
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from hangdoc.capture.environment.survey import Survey
from hangdoc.formats.units import format_size
from hangdoc.formats.valid_text import encoded
from hangdoc.linux import deadline, user_files
from hangdoc.model.look import Observation
from hangdoc.watch.recording import entries
from hangdoc.watch.recording.entries import Closed, Entry
from hangdoc.watch.recording.file import NAME

LONGEST_BACKLOG = 16 << 20
"""How many bytes may wait for the disk before the recording is given up."""
ROOM_TO_CLOSE = 1 << 10


class Recorder:
    def __init__(self, fd: int, path: str, redact: bool, complain: Callable[[str], None]) -> None:
        """`fd` comes from `file.create`, and is closed here."""
        from hangdoc.report.secrets import RunningRedaction

        self._fd, self._path, self._complain = fd, path, complain
        self._redaction = RunningRedaction() if redact else None
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._queued = self._written = 0
        self._closed = False
        self._thread = threading.Thread(target=self._drain, name="recorder", daemon=True)
        user_files.hold(fd, path)
        self._thread.start()

    def write(self, entry: Entry | Observation, survey: Survey) -> None:
        """Add a line. `survey` knows the job's variables, whose secrets are removed from it."""
        if self._closed:
            return
        data = self._pack(self._redaction.apply(entry, survey.variables) if self._redaction else entry)
        if self._queued + len(data) > entries.LARGEST - ROOM_TO_CLOSE:
            self._stop_early(f"it reached its limit of {format_size(entries.LARGEST)}")
        elif self._queued - self._written > LONGEST_BACKLOG:
            self._stop_early("its file system stopped answering")
        else:
            self._send(data)

    def close(self) -> None:
        self._finish(Closed())
        self._thread.join(deadline.WRITING)
        if self._thread.is_alive():
            self._complain(f"the recording {self._path} is incomplete: its file system has stopped answering")

    def _stop_early(self, why: str) -> None:
        self._complain(f"the recording {self._path} ends here: {why}")
        self._finish(Closed(why))

    def _finish(self, last: Closed) -> None:
        if not self._closed:
            self._closed = True
            self._send(self._pack(last))
            self._queue.put(None)

    def _send(self, data: bytes) -> None:
        self._queued += len(data)
        self._queue.put(data)

    def _pack(self, entry: Entry | Observation) -> bytes:
        import gzip

        line = encoded(entry)
        packed = io.BytesIO()
        with gzip.GzipFile("" if self._queued else NAME, "wb", 6, packed, mtime=0) as member:
            member.write(line + b"\n")
        return packed.getvalue()

    def _drain(self) -> None:
        try:
            while data := self._queue.get():
                while deadline.is_stuck(self._path):  # Its descriptor has been set aside.
                    time.sleep(deadline.READING)
                self._written += len(data)
                while data:
                    data = data[os.write(self._fd, data) :]
        except OSError as error:
            self._closed = True
            self._complain(f"the recording {self._path} ends here: {error.strerror}")
        user_files.release(self._fd)
        with suppress(OSError):
            os.close(self._fd)
