"""One job under the daemon, on a thread of its own so that a slow capture delays no other."""

import os
import threading
from contextlib import closing, suppress
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.capture.observer import Observer
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.linux import access, deadline, procfs
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Incident, Verdict
from hangdoc.model.errors import HangdocError
from hangdoc.modes.daemon.configuration import Configuration
from hangdoc.modes.daemon.container_log import container_log
from hangdoc.modes.daemon.gpus import GpuView, SharedGpus
from hangdoc.modes.daemon.incidents import DaemonReporter, Tally
from hangdoc.modes.daemon.log import WARNING, Log
from hangdoc.modes.daemon.status import JobStatus
from hangdoc.report import leftovers
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Watch
from hangdoc.watch.mode import Mode
from hangdoc.watch.recording.writer import Recorder
from hangdoc.watch.schedule import WatchSchedule

GROWTH = 8.0
"""While nothing changes, each gap between the daemon's looks is this many times the one before, up to its bound."""
PULSES_PER_STALL, LONGEST_PULSE = 6, 10.0


class Shared(NamedTuple):
    """What all of a daemon's jobs have in common."""

    configuration: Configuration
    catalogue: Catalogue
    log: Log
    tally: Tally
    gpus: SharedGpus
    recorder: Recorder | None


class WatchedJob(Mode):
    def __init__(self, tree: ProcessTree, shared: Shared, earlier: "WatchedJob | None") -> None:
        """`earlier` is the watch of this job before the configuration was reloaded."""
        self._pid, self._shared, self._user = tree.root.pid, shared, procfs.owner(tree.root.pid)
        super().__init__(tree, DaemonReporter(shared.configuration, self._user, shared.log, shared.tally))
        self.reported: frozenset[str] = earlier.reported if earlier else frozenset()
        """The places of the stalls that have been reported."""
        if earlier:
            self.reporter.incidents.stalls = earlier.reporter.incidents.stalls
            self.reporter.incidents.stalls.note_new_clock()
        self.dismissed, self.has_looked = threading.Event(), threading.Event()
        self.pids = {self._pid}
        self.orphans: set[procfs.Identity] = set()
        """The stuck processes that it has left behind, and that have been reported."""
        self.status = JobStatus(self._pid, self._user[0], "")
        self.thread = threading.Thread(target=self._run, name=f"job {self._pid}", daemon=True)

    def pause(self, seconds: float) -> bool:
        return not self.dismissed.wait(seconds) and self.tree.is_alive()

    def stepped(self, verdict: Verdict, stalled_for: float) -> None:
        examiner, before = self._examiner, self.status
        self.has_looked.set()
        self.pids, self.reported = {self._pid, *examiner.tracker.processes}, examiner.case.done.places
        usable = {"log": examiner.observer.output.visible, "memory": self._readable, "cgroup": True}
        sources = tuple(source for source, works in usable.items() if works)
        self.status = JobStatus(self._pid, self._user[0], self._name, verdict, stalled_for, len(self.pids), sources)
        paces = (process.pace.pace() for process in examiner.tracker.processes.values())
        if pace := next((pace for pace in paces if pace and pace.in_loop), None):
            self.status = replace(self.status, step=pace.step, rate=pace.rate, step_seconds=round(pace.current))
        if in_hand := examiner.case.in_hand:
            self.status = replace(self.status, requests=in_hand.requests, oldest_request_seconds=round(in_hand.oldest))
        if sources != before.sources:
            where = ", ".join(f"its {source}" for source in sources)
            self._shared.log.write(
                f"watching {self._name} (pid {self._pid}, user {self._user[0]}); an OOM would show in {where}"
            )

    def report(self, incident: Incident, ends: bool = False) -> None:
        self.reporter.report(incident, ends)
        if found := incident.snapshot.leftovers:
            self._shared.log.write(f"pid {self._pid} has left processes: {leftovers.sentence(found, incident.action)}")
            stats = (procfs.stat(each.pid) for each in found if each.verdict in BEYOND_WAKING)
            self.orphans = {stat.identity for stat in stats if stat}
        if incident.diagnosis.verdict in ALARMING and not ends:
            self._shared.log.write(f"pid {self._pid} is not ended: {incident.action}")

    def ended(self, whole: bool, outcome: str, incident: Incident) -> None:
        self._shared.log.write(f"pid {self._pid}: {outcome}", WARNING)
        self._shared.tally.ended += 1

    def ended_leftovers(self, outcome: str) -> None:
        self._shared.log.write(f"what pid {self._pid} left behind: {outcome}", WARNING)
        self._shared.tally.ended += 1

    def _run(self) -> None:
        settings = self._shared.configuration.settings
        try:
            gpus = GpuView(self._shared.gpus)
            with closing(Observer(self.tree, settings.progress, settings.progress_file, gpus=gpus)) as observer:
                self._watch(observer)
        except Exception as error:
            self._shared.log.once(f"pid {self._pid} is no longer watched: {error!r}")
        # A job that has outlived its watch would otherwise be found again, and fail or be ended again.
        while self.tree.is_alive() and self.pause(LONGEST_PULSE):
            pass

    def _watch(self, observer: Observer) -> None:
        shared, pid, settings = self._shared, self._pid, self._shared.configuration.settings
        for path in settings.logs:
            observer.output.follow(path)
        with suppress(HangdocError, OSError):
            if found := deadline.within(deadline.READING, "the containers' logs", lambda: container_log(pid)):
                observer.output.follow(found)
        self._name, self._readable = _name(pid), access.may_read(pid)
        if not self._readable:
            shared.log.once(f"pid {pid} cannot be read: {access.denial(pid)}", WARNING)
        self._examiner = examiner = Examiner(observer, settings, shared.catalogue, shared.recorder)
        examiner.case.done = replace(examiner.case.done, places=self.reported)
        longest_pause = min(settings.stall / PULSES_PER_STALL, LONGEST_PULSE)
        observer.clock.longest_step += longest_pause
        loop = Watch(examiner, WatchSchedule(settings.stall, GROWTH, longest_pause), self)
        if not loop.run() and not self.tree.is_alive():
            # Only its parent knows whether it failed, so processes that may go on are no reason for a report.
            loop.finish(status=None, leftovers="stuck")
            shared.log.write(f"pid {pid} has ended")
        self.reporter.alerts.close()


def _name(pid: int) -> str:
    """Return the program and its script, but no arguments, which may hold secrets."""
    command = procfs.command(pid)
    script = next((word for word in command[1:4] if word.endswith((".py", ".sh"))), "")
    return " ".join(os.path.basename(word) for word in (*command[:1], script) if word).partition(" -")[0][:80]
