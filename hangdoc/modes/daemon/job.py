"""One job under the daemon, on a thread of its own so that a slow capture delays no other."""

import os
import threading
from contextlib import closing, suppress
from typing import NamedTuple

from hangdoc.capture.process_tree import ProcessTree
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.errors import HangdocError
from hangdoc.linux import access, procfs
from hangdoc.model.diagnosis import Incident
from hangdoc.modes.daemon.configuration import Configuration
from hangdoc.modes.daemon.container_log import container_log
from hangdoc.modes.daemon.gpus import GpuView, SharedGpus
from hangdoc.modes.daemon.incidents import DaemonReporter, Tally
from hangdoc.modes.daemon.log import WARNING, Log
from hangdoc.modes.daemon.status import JobStatus
from hangdoc.parse.oom.log import read_failure
from hangdoc.track.tracker import Tracker
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Monitor, pulse_period

PATIENCE = 4.0
"""While nothing changes, the daemon looks at a job this many times more rarely than `run` does."""
PULSES_PER_STALL, LONGEST_PULSE = 6, 10.0
LAST_PROGRESS_AFTER_OOM = 10
"""Times `--stall`. A job that went on for longer has got past the failure."""


class Shared(NamedTuple):
    configuration: Configuration
    catalogue: Catalogue
    log: Log
    tally: Tally
    gpus: SharedGpus


def follows_oom(incident: Incident) -> bool:
    snapshot = incident.snapshot
    window = incident.diagnosis.stalled_for + LAST_PROGRESS_AFTER_OOM * snapshot.stall
    ages = [event.age for event in snapshot.oom if event.is_failure]
    return (
        any(
            event.out_of_memory and (event.kind == "exception" or (event.age or 0) <= window)
            for event in snapshot.history
        )
        or any(age is not None and age <= window for age in ages)
        # A failure from before the watch began counts if it is among the last things that the job printed.
        or (None in ages and read_failure("\n".join(snapshot.log_tail)) is not None)
    )


class CarefulMonitor(Monitor):
    """For a job that nobody asked to have watched."""

    def _may_end(self, incident: Incident) -> bool:
        if super()._may_end(incident) and not follows_oom(incident):
            pid = incident.snapshot.processes[0].pid
            self._reporter.say_once(f"pid {pid} is not ended: it did not run out of memory, and --kill is off")
            return False
        return super()._may_end(incident)


class WatchedJob(threading.Thread):
    def __init__(self, family: ProcessTree, shared: Shared, reported: set[str]) -> None:
        super().__init__(name=f"job {family.root.pid}", daemon=True)
        self.family, self._shared, self.reported = family, shared, reported
        self._user = procfs.owner(family.root.pid)
        self.dismissed = threading.Event()
        self.pids = {family.root.pid}
        self.status = JobStatus(family.root.pid, self._user[0], "")

    def run(self) -> None:
        try:
            settings = self._shared.configuration.settings
            with closing(Tracker(self.family, settings, gpus=GpuView(self._shared.gpus))) as tracker:
                self._watch(tracker)
        except Exception as error:
            self._shared.log.once(f"pid {self.family.root.pid} is no longer watched: {error!r}")
            while self.family.is_alive() and not self.dismissed.wait(10):  # Or it would be found and fail again.
                pass

    def _watch(self, tracker: Tracker) -> None:
        configuration, catalogue, log, tally, _ = self._shared
        pid, settings = self.family.root.pid, configuration.settings
        with suppress(HangdocError):
            if path := container_log(pid):
                tracker.output.follow(path)
        reporter = DaemonReporter(configuration, self._user, log, tally)
        kind = CarefulMonitor if configuration.only_after_oom else Monitor
        monitor = kind(Examiner(tracker, catalogue), settings, reporter, PATIENCE)
        monitor.reported = self.reported
        name, readable, said = _name(pid), access.may_read(pid), None
        if not readable:
            log.once(f"pid {pid} cannot be read: {access.denial(pid)}", WARNING)
        pause, period = 0.0, max(pulse_period(settings), min(settings.stall / PULSES_PER_STALL, LONGEST_PULSE))
        tracker.clock.longest_step += period
        while not self.dismissed.wait(pause):
            incident = monitor.tick_or_complain()
            pause = min(period, max(monitor.next_look_in, pulse_period(settings)))
            self.pids = {pid, *tracker.members}
            if incident:
                log.write(f"pid {pid}: {monitor.end(incident)}", WARNING)
                tally.ended += 1
            if not self.family.is_alive():
                if not incident:
                    monitor.ended_by_itself(None)
                    log.write(f"pid {pid} has ended")
                return
            sources = (*("log",) * tracker.output.visible, *("memory",) * readable, "cgroup")
            self.status = JobStatus(
                pid, self._user[0], name, monitor.verdict, monitor.stalled_for, len(self.pids), sources
            )
            if said != sources:
                said, where = sources, (f"its {source}" for source in sources)
                log.write(f"watching {name} (pid {pid}, user {self._user[0]}); an OOM would show in {', '.join(where)}")


def _name(pid: int) -> str:
    """The program and its script, but no arguments, which may hold secrets."""
    command = procfs.command(pid)
    script = next((word for word in command[1:4] if word.endswith((".py", ".sh"))), "")
    return " ".join(os.path.basename(word) for word in (*command[:1], script) if word).partition(" -")[0][:80]
