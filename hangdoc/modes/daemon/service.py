"""The daemon's main loop: find jobs, publish their state, reload on SIGHUP, and stop on SIGTERM."""

import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from hangdoc.capture.cpython import pyspy
from hangdoc.capture.output.streams import LogFile
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.threads.job import Job
from hangdoc.linux import deadline, procfs
from hangdoc.linux.system_calls import libc
from hangdoc.model.errors import HangdocError
from hangdoc.model.snapshot import Snapshot
from hangdoc.modes.daemon import status
from hangdoc.modes.daemon.configuration import Configuration
from hangdoc.modes.daemon.discovery import Discovery
from hangdoc.modes.daemon.gpus import SharedGpus
from hangdoc.modes.daemon.incidents import Tally
from hangdoc.modes.daemon.job import Shared, WatchedJob
from hangdoc.modes.daemon.log import ERROR, Log
from hangdoc.watch.alerts.alerts import time_for_messages
from hangdoc.watch.recording import file as recording
from hangdoc.watch.recording.writer import Recorder
from hangdoc.watch.reporter import show_log, take_over_streams

LONGEST_SCAN = 5.0
BETWEEN_STARTS = 0.1
"""Seconds that one job's first look may delay the next's. Many looks at once take memory that is never given back."""
M_ARENA_MAX = -8
WIND_DOWN = 6.0


class Service:
    def __init__(self, configure: Callable[[], Configuration], given: Sequence[ProcessTree]) -> None:
        """With no `given` jobs, the daemon finds its own. A faulty configuration raises HangdocError."""
        # glibc would give each job's thread an arena of its own, and none would shrink.
        getattr(libc, "mallopt", lambda *_: None)(M_ARENA_MAX, 1)
        pyspy.executable()  # It asks `sysconfig`, whose first use is not safe among threads.
        self._configure, self._given, self._log = configure, given, Log()
        configuration, catalogue = self._load()
        settings, recorder = configuration.settings, None
        if settings.record:
            recorder = Recorder(recording.create(settings.record), settings.record, settings.redact, self._log.once)
        take_over_streams(settings.verbose, self._log.write)
        self._shared = Shared(configuration, catalogue, self._log, Tally(), SharedGpus(), recorder)
        self._discovery = Discovery(configuration.selection)
        self._jobs: dict[procfs.Identity, WatchedJob] = {}
        self._orphans: set[procfs.Identity] = set()
        """Stuck leftovers that were reported with their job, and are not to be found as jobs of their own."""
        self._published: status.DaemonStatus | None = None

    def run(self) -> None:
        signals, alarm = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(alarm)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        self._log.write(f"started; reports go to {self._shared.configuration.settings.out}")
        for tree in self._given:
            self._start(tree)
        while self._scan():
            pause = min(LONGEST_SCAN, max(0.2, self._shared.configuration.settings.stall / 4))
            received = os.read(signals, 64) if select.select([signals], [], [], pause)[0] else b""
            if signal.SIGTERM in received or signal.SIGINT in received:
                break
            if signal.SIGHUP in received:
                self._reload()
        has_messages = self._shared.configuration.settings.notify
        self._dismiss(list(self._jobs.values()), time_for_messages() if has_messages else 0.0)
        self._jobs.clear()
        self._publish()
        if self._published:
            with suppress(OSError):
                deadline.within(deadline.READING, status.own_file().parent, status.own_file().unlink)
        if self._shared.recorder:
            self._shared.recorder.close()
        self._log.write("stopped")

    def _scan(self) -> bool:
        """Begin to watch the jobs that are new, publish the state of all, and return whether to go on."""
        over = [self._jobs.pop(root) for root, job in list(self._jobs.items()) if not job.thread.is_alive()]
        self._orphans = set(filter(procfs.alive, self._orphans.union(*(job.orphans for job in over))))
        if not self._given:
            taken = {pid for job in self._jobs.values() for pid in job.pids} | {each.pid for each in self._orphans}
            roots = self._discovery.roots(time.monotonic(), taken)
            for root in sorted(roots, key=lambda root: root.started):
                if root.pid not in taken and root.identity not in self._jobs:
                    tree = ProcessTree(root.identity, apart=self._discovery.is_excluded)
                    pids = {stat.pid for stat in tree.processes()}
                    # A parent may load the framework after its workers have.
                    self._dismiss([self._jobs.pop(other) for other in list(self._jobs) if other.pid in pids])
                    self._start(tree).pids = pids
                    taken |= pids
        self._publish()
        return bool(self._jobs) or not self._given

    def _start(self, tree: ProcessTree, earlier: WatchedJob | None = None) -> WatchedJob:
        job = WatchedJob(tree, self._shared, earlier)
        try:
            job.thread.start()
            self._jobs[tree.root] = job
            job.has_looked.wait(BETWEEN_STARTS)
        except RuntimeError as error:
            self._log.once(f"pid {tree.root.pid} cannot be watched: {error}")
        return job

    def _dismiss(self, jobs: list[WatchedJob], more_seconds: float = 0.0) -> None:
        """Stop watching these jobs. A watch that is ending its job gets the time to finish."""
        give_up_at = time.monotonic() + self._shared.configuration.settings.grace + WIND_DOWN + more_seconds
        for job in jobs:
            job.dismissed.set()
        for job in jobs:
            job.thread.join(max(0.0, give_up_at - time.monotonic()))

    def _load(self) -> tuple[Configuration, Catalogue]:
        configuration = self._configure()
        for path in configuration.settings.logs:
            LogFile.checked(path).close()
        settings = configuration.settings._replace(out=os.path.abspath(configuration.settings.out))
        catalogue = Catalogue.for_user(settings.signatures)
        Job(Snapshot(), catalogue.bystanders)  # Otherwise every job's thread would load the same files at once.
        return configuration._replace(settings=settings), catalogue

    def _reload(self) -> None:
        try:
            configuration, catalogue = deadline.within(deadline.WRITING, "the configuration", self._load)
        except (HangdocError, OSError) as error:
            self._log.write(f"not reloaded, the old configuration stays: {error}", ERROR)
            return
        show_log(configuration.settings.verbose, self._log.write)
        old, self._jobs = self._jobs, {}
        self._dismiss(list(old.values()))
        self._shared = self._shared._replace(configuration=configuration, catalogue=catalogue)
        self._discovery = Discovery(configuration.selection)
        self._published, self._orphans = None, set()
        found = {root.identity for root in self._discovery.roots(time.monotonic(), set())} if not self._given else old
        for root, job in old.items():
            if root in found:
                self._start(job.tree if self._given else ProcessTree(root, apart=self._discovery.is_excluded), job)
        self._log.write("reloaded")

    def _publish(self) -> None:
        configuration, tally = self._shared.configuration, self._shared.tally
        jobs = tuple(job.status for job in self._jobs.values() if job.status.name)
        own = procfs.stat(os.getpid())
        state = status.DaemonStatus(os.getpid(), own.started if own else 0, configuration.settings.out, jobs)
        runtime_folder = status.own_file().parent
        try:
            if state != self._published:
                deadline.within(deadline.READING, runtime_folder, partial(status.publish, state, not self._published))
                self._published = state
        except OSError as error:
            self._log.once(f"`hangdoc status` will not work: cannot write to {runtime_folder}: {error.strerror}")
        try:
            if path := configuration.metrics_file:
                figures = status.metrics(jobs, tally.incidents, tally.ended)
                deadline.within(deadline.READING, path, partial(status.replace_file, Path(path), figures))
        except OSError as error:
            self._log.once(f"cannot write {configuration.metrics_file}: {error.strerror}")
