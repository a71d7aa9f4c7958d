"""Choose when to tell of a job's incidents, so that one stall gives one message, which says what was done."""

import math
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hangdoc.linux import procfs
from hangdoc.model.diagnosis import ALARMING, Incident
from hangdoc.watch import policy
from hangdoc.watch.settings import Settings

if TYPE_CHECKING:
    from hangdoc.watch.alerts.delivery import Delivery

TIME_TO_ANSWER = 2.0
"""Seconds that endpoints get once the watch is over. A message that is still on its way goes on without hangdoc."""
TIME_TO_LEAVE = 30.0
"""Seconds that they get instead where the sender would not outlive hangdoc."""
FIRST_PID_NAMESPACE = "pid:[4026531836]"  # PROC_PID_INIT_INO, the same on every kernel.
SET_BY_THOSE_WHO_CLEAN_UP = ("INVOCATION_ID", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID", "_CONDOR_SLOT", "CI")
"""Variables of systemd, batch systems and CI runners, which end whatever a job leaves behind."""


def time_for_messages() -> float:
    """Return the seconds for which hangdoc's exit waits for its messages.

    A container ends with its first process, which may be hangdoc, or a shell or an init that only waits for it.
    """
    is_contained = procfs.link("/proc/self/ns/pid") != FIRST_PID_NAMESPACE
    is_cleaned_up = any(name in os.environ for name in SET_BY_THOSE_WHO_CLEAN_UP)
    return TIME_TO_LEAVE if is_contained or is_cleaned_up else TIME_TO_ANSWER


class Pending(NamedTuple):
    incident: Incident
    folder: Path | None
    outcome: str
    due_at: float


class Alerts:
    """The modules that send are imported on first use, so a healthy job's watcher stays small."""

    def __init__(self, settings: Settings, complain: Callable[[str], None]) -> None:
        """`complain` must say each text only once."""
        self._settings, self._complain = settings, complain
        self._pending: Pending | None = None
        self._told_at = -math.inf
        self._deliveries: list[Delivery] = []
        self._commands: list[threading.Thread] = []

    def note(self, incident: Incident, folder: Path | None, ends: bool) -> None:
        """Take an incident that has been reported. `ends` says that an ending is about to follow."""
        settings, diagnosis, now = self._settings, incident.diagnosis, time.monotonic()
        is_told = diagnosis.verdict in ALARMING and diagnosis.stalled_for >= now - self._told_at
        if not settings.notify or is_told or (not ends and policy.ends_soon(diagnosis, settings)):
            return
        if self._pending and diagnosis.verdict == "slow":
            self._send(self._pending)
        if ends:
            # A job often ends with its stuck part, and the message is to say so.
            self._pending = Pending(incident, folder, "It is being ended.", now + policy.IN_CONSEQUENCE)
        else:
            outcome = f"It has not been ended; {incident.action}." if diagnosis.verdict in ALARMING else ""
            self._pending = Pending(incident, folder, outcome, now)

    def note_outcome(self, outcome: str) -> None:
        if self._pending:
            self._pending = self._pending._replace(outcome=outcome, due_at=time.monotonic() + policy.IN_CONSEQUENCE)

    def send_if_due(self) -> None:
        if self._pending and time.monotonic() >= self._pending.due_at:
            self._send(self._pending)

    def close(self) -> None:
        """Send what is pending, and wait for the commands, and for a while for the endpoints."""
        if self._pending:
            self._send(self._pending)
        # All are on their way at once, so the time that one has used counts for the others.
        give_up_at = time.monotonic() + time_for_messages()
        for delivery in self._deliveries:
            for problem in delivery.wait(max(TIME_TO_ANSWER, give_up_at - time.monotonic())):
                self._complain(problem)
        for command in self._commands:
            command.join()

    def _send(self, pending: Pending) -> None:
        from hangdoc.report.message import message
        from hangdoc.watch.alerts.delivery import Delivery

        self._pending = None
        if pending.incident.diagnosis.verdict != "slow":  # A stall that had already begun has not been told by this.
            self._told_at = time.monotonic()
        words = message(pending.incident, pending.folder, pending.outcome)
        self._deliveries = [each for each in self._deliveries if not each.is_over]
        self._deliveries.append(Delivery(self._settings.notify, words, self._complain))

    def run_command(self, incident: Incident, folder: Path) -> None:
        """Start `--on-incident`, if it was given."""
        if not (text := self._settings.on_incident):
            return
        from hangdoc.watch.alerts import command

        arguments = (text, self._settings.on_incident_timeout, incident, folder.absolute(), self._complain)
        self._commands = [each for each in self._commands if each.is_alive()]
        self._commands.append(threading.Thread(target=command.run, args=arguments, daemon=True))
        self._commands[-1].start()
