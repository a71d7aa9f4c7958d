"""What the user says progress is: a line of output, or a change to a file."""

import os
import re
from contextlib import suppress

from hangdoc.capture.clock import Clock
from hangdoc.diagnose.threads.labels import PATTERN_SECONDS, compiled

LONGEST_LINE = 4096
COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class ProgressMark:
    def __init__(self, pattern: str | None, path: str | None, clock: Clock) -> None:
        self._pattern, self._path, self._clock = pattern, path, clock
        self._seen_at = clock.now
        self._file_state = self._read_file_state()
        self._unfinished: dict[str, str] = {}
        self.gap = ""

    @property
    def age(self) -> float | None:
        """None if the user gave no mark, or it cannot be followed."""
        return self._clock.age(self._seen_at) if (self._pattern or self._path) and not self.gap else None

    def reset(self) -> None:
        self._seen_at = self._clock.now

    def poll(self) -> None:
        if self._path and (state := self._read_file_state()) != self._file_state:
            self._file_state = state
            self.reset()

    def feed(self, stream: str, data: bytes) -> None:
        if not self._pattern or self.gap:
            return
        text = self._unfinished.get(stream, "") + COLOUR.sub("", data.decode(errors="replace")).replace("\r", "\n")
        try:
            found = compiled(self._pattern).search(text, timeout=PATTERN_SECONDS)
        except TimeoutError:
            self.gap = f"--progress was given up: its pattern took over {PATTERN_SECONDS} s on the job's output."
            return
        rest = text.rfind("\n") + 1
        if found:
            self.reset()
            # A line that has matched must not match again when it is finished.
            with suppress(TimeoutError):
                rest = len(text) if compiled(self._pattern).search(text, rest, timeout=PATTERN_SECONDS) else rest
        self._unfinished[stream] = text[rest:][-LONGEST_LINE:]

    def _read_file_state(self) -> tuple[int, ...] | None:
        try:
            found = os.stat(self._path or "")
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns
