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
from hangdoc.watch import github_step
from hangdoc.watch.alerts.alerts import Alerts
from hangdoc.watch.saved_incidents import SavedIncidents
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
        self.out, self.before_printing = out, before_printing
        self.incidents = SavedIncidents(out, owner, self.complain)
        self._said: set[str] = set()
        self.alerts = Alerts(Settings(), self.complain)
        """A mode that has someone to tell replaces this."""

    @property
    def folder(self) -> Path | None:
        """Where the last incident was saved, if it was."""
        return self.incidents.last.folder if self.incidents.last else None

    def report(self, incident: Incident, ends: bool = False) -> None:
        """Save and show an incident. `ends` says that an ending is about to follow."""
        from hangdoc.report import text

        earlier = self.incidents.earlier(incident)
        is_shown = earlier and earlier.incident.diagnosis.fingerprint == incident.diagnosis.fingerprint
        saved, where = self.incidents.save(incident, ends)
        # Where nothing could be saved, the terminal is all that is left of the diagnosis.
        render = text.short if self.folder else text.render
        if is_shown or (ends and incident.diagnosis.fails_test):
            render = text.update
        self.say(f"\n{render(saved, text.wants_colour(2))}\n{where}")
        if github_step.is_in_step():
            self._print(f"\n{github_step.annotation(saved, ends)}")
            if not is_shown:
                github_step.add_to_summary(saved)

    def alert(self, incident: Incident, ends: bool = False) -> None:
        """Tell others of the incident that was last reported. Of a job's ranks, only the one that leads does so."""
        if self.incidents.has_new_verdict and self.folder:
            self.alerts.run_command(incident, self.folder)
        self.alerts.note(incident, self.folder, ends)

    def complain(self, problem: str) -> None:
        self.say_once(f"hangdoc: {problem}")

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def say(self, text: str) -> None:
        self._print(github_step.as_text(text))

    def _print(self, text: str) -> None:
        data = (text + "\n").encode(errors="replace")
        self.before_printing(data)
        tell(data)
