"""Watch for what the user says progress is: a line of output, or a change to a file."""

import os
import re
from contextlib import suppress

from hangdoc.capture.clock import Clock
from hangdoc.formats.patterns import PATTERN_SECONDS, compiled
from hangdoc.linux import deadline

LONGEST_LINE = 4096
COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class ProgressMark:
    def __init__(self, pattern: str | None, path: str | None, clock: Clock) -> None:
        self._pattern, self._path, self._clock = pattern, path, clock
        self._seen_at = clock.now
        self._unfinished: dict[str, str] = {}
        self._given_up = False
        self._file_answers = True
        self._file_state: tuple[int, ...] | None = None
        self.poll()

    @property
    def gaps(self) -> list[str]:
        gaps = []
        if self._given_up:
            gaps.append(f"--progress was given up: its pattern took over {PATTERN_SECONDS} s on the job's output.")
        if not self._file_answers:
            gaps.append(f"--progress-file {self._path} was not read: its file system has stopped answering.")
        return gaps

    def seen_at(self, has_output: bool) -> float | None:
        """Return when progress last showed, or None if the user gave no mark or it cannot be followed."""
        followed = self._path or (self._pattern and has_output)
        return self._seen_at if followed and not self._given_up else None

    def is_hidden(self, output_answers: bool) -> bool:
        """Return whether progress may be showing in a file that has stopped answering."""
        return not self._file_answers or bool(self._pattern and not output_answers)

    def note_seen(self) -> None:
        self._seen_at = self._clock.now

    def poll(self) -> None:
        if not (path := self._path):
            return
        try:
            state = deadline.within(deadline.READING, path, lambda: _state_of(path))
        except OSError:
            self._file_answers = False
            return
        if state != self._file_state:
            self.note_seen()
        self._file_answers, self._file_state = True, state

    def feed(self, stream: str, data: bytes) -> None:
        if not self._pattern or self._given_up:
            return
        text = self._unfinished.get(stream, "") + COLOUR.sub("", data.decode(errors="replace")).replace("\r", "\n")
        try:
            found = compiled(self._pattern).search(text, timeout=PATTERN_SECONDS)
        except TimeoutError:
            self._given_up = True
            return
        rest = text.rfind("\n") + 1
        if found:
            self.note_seen()
            # A line that has matched must not match again when it is finished.
            with suppress(TimeoutError):
                rest = len(text) if compiled(self._pattern).search(text, rest, timeout=PATTERN_SECONDS) else rest
        self._unfinished[stream] = text[rest:][-LONGEST_LINE:]


def _state_of(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns
