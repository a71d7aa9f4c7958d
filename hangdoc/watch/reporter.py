"""Put an incident on disk and on standard error. Neither failing stops the other, nor the ending of the job."""

import logging
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hangdoc.linux import deadline, user_files
from hangdoc.linux.process_names import LOG_PREFIX
from hangdoc.model.diagnosis import Incident
from hangdoc.model.errors import HangdocError
from hangdoc.watch.alerts.alerts import Alerts
from hangdoc.watch.settings import Settings

WRITE_DEADLINE = 5.0


def tell(data: bytes) -> None:
    """Write to standard error, but give up on a reader that has gone or stalled, or on a disk that does not answer."""

    def write(rest: bytes) -> None:
        give_up_at, poll = time.monotonic() + WRITE_DEADLINE, select.poll()
        poll.register(2, select.POLLOUT)
        while rest and poll.poll(max(0, give_up_at - time.monotonic()) * 1000):
            rest = rest[os.write(2, rest[: select.PIPE_BUF]) :]

    with suppress(OSError):
        deadline.within(WRITE_DEADLINE, "standard error", lambda: write(data))


def take_over_streams(verbose: int, write: Callable[[str], None] | None = None) -> None:
    """Prepare the standard streams of a process whose one task is to watch: guard against a dead disk, and log."""
    user_files.hold_standard_streams()
    show_log(verbose, write)


def show_log(verbose: int, write: Callable[[str], None] | None = None) -> None:
    """Send hangdoc's log to `write`, or else to standard error: its looks for `-v`, and its tools too for `-vv`."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if write:
                write(record.getMessage())
            else:
                tell(f"{LOG_PREFIX}{record.getMessage()}\n".encode(errors="replace"))

    logger = logging.getLogger("hangdoc")
    logger.handlers = [Handler()]
    logger.setLevel((logging.WARNING, logging.INFO, logging.DEBUG)[min(verbose, 2)])


class Reporter:
    def __init__(
        self,
        out: str,
        before_printing: Callable[[bytes], None] = lambda _: None,
        owner: tuple[int, int] | None = None,
    ) -> None:
        """`before_printing` hears of each text, so that it is not read back as the job's. `owner` gets the files."""
        self.out, self._before_printing, self._owner = out, before_printing, owner
        self.folder: Path | None = None
        """Where the last incident was saved, if it was."""
        self._said: set[str] = set()
        self.alerts = Alerts(Settings(), self.complain)
        """A mode that has someone to tell replaces this."""

    def report(self, incident: Incident) -> None:
        from hangdoc.report import text

        where = self.save(incident)
        self.say(f"\n{text.render(incident, text.wants_colour(2))}\n{where}")

    def alert(self, incident: Incident, ends: bool = False) -> None:
        """Tell others of the incident that was last reported. Of a job's ranks, only the one that leads does so."""
        self.alerts.note(incident, self.folder, ends)

    def save(self, incident: Incident) -> str:
        """Save an incident, and return a line that says where it went or why it could not."""
        from hangdoc.report import store

        try:
            self.folder = store.save(incident, Path(self.out), self._owner, deadline.WRITING)
        except HangdocError as error:
            self.folder = None
            return f"No report was saved: {error}."
        return f"Report: {self.folder / 'report.md'}"

    def complain(self, problem: str) -> None:
        self.say_once(f"hangdoc: {problem}")

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def say(self, text: str) -> None:
        data = (text + "\n").encode(errors="replace")
        self._before_printing(data)
        tell(data)
