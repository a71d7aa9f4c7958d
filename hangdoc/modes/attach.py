"""`hangdoc attach`: watch a job that hangdoc did not start for a short while, and make one report."""

import os
from collections.abc import Callable
from contextlib import closing

from hangdoc.capture.observer import Observer
from hangdoc.capture.process_tree import ProcessTree, is_ours
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.linux import access, procfs
from hangdoc.linux.process_names import SUPERVISOR_NAME
from hangdoc.model.diagnosis import Incident
from hangdoc.model.errors import HangdocError
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Watch
from hangdoc.watch.mode import Mode
from hangdoc.watch.recording.writer import Recorder
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.schedule import AttachSchedule
from hangdoc.watch.settings import Settings

Show = Callable[[Incident, bool], None]
"""It gets the incident, and whether an ending is about to follow."""


class AttachMode(Mode):
    def __init__(self, tree: ProcessTree, reporter: Reporter, show: Show) -> None:
        super().__init__(tree, reporter)
        self._show = show
        self.incident: Incident | None = None
        self.outcome = ""

    def pause(self, seconds: float) -> bool:
        return not self.incident and super().pause(seconds)

    def failed(self, error: Exception) -> None:
        raise error

    def report(self, incident: Incident, ends: bool = False) -> None:
        self.incident = incident
        self._show(incident, ends)

    def ended(self, whole: bool, outcome: str, incident: Incident) -> None:
        self.outcome = outcome


def examine(
    tree: ProcessTree,
    settings: Settings,
    catalogue: Catalogue,
    show: Show = lambda *_: None,
    recorder: Recorder | None = None,
    reporter: Reporter | None = None,
) -> tuple[Incident, str]:
    """Return the incident, and a sentence on what was ended if anything was. `show` gets the incident before that.

    If it saves the incident with `reporter`, the ending is added to that.
    """
    settings = settings._replace(mode="attach")
    with closing(Observer(tree, settings.progress, settings.progress_file)) as observer:
        for path in settings.logs:
            observer.output.follow(path)
        reporter = reporter or Reporter(settings.out)
        reporter.before_printing = observer.output.ignore
        mode = AttachMode(tree, reporter, show)
        Watch(Examiner(observer, settings, catalogue, recorder), AttachSchedule(), mode).run()
    if not mode.incident:
        raise HangdocError(f"process {tree.root.pid} ended while hangdoc looked at it")
    return mode.incident, mode.outcome


def tree_of(pid: int) -> ProcessTree:
    """Return the job whose root is `pid`, or raise HangdocError if that is no process that could be watched."""
    stat = procfs.stat(pid)
    leader = int(procfs.fields(f"/proc/{pid}/status").get("Tgid", pid))
    if leader != pid:
        raise HangdocError(f"{pid} is a thread of process {leader}; give {leader} instead")
    if not stat:
        raise HangdocError(f"there is no process {pid}; it may have ended, or be in another container")
    if stat.ended:
        raise HangdocError(
            f"process {pid} has already ended, and is a zombie until its parent, {stat.ppid}, waits for it"
        )
    if stat.flags & procfs.KERNEL_THREAD or pid == os.getpid():
        raise HangdocError(f"{pid} is {'hangdoc itself' if pid == os.getpid() else 'a kernel thread'}, not a job")
    if stat.name == SUPERVISOR_NAME:
        jobs = [child for number in procfs.children(pid) if (child := procfs.stat(number)) and not is_ours(child)]
        if jobs:
            return ProcessTree(min(jobs, key=lambda job: job.started).identity, adopter=pid)
    return ProcessTree(stat.identity)


def denial(incident: Incident) -> str | None:
    """Return why nothing but the kernel's public figures could be read, or None if more could."""
    processes = incident.snapshot.processes
    if all(process.blind and not access.may_read(process.pid) for process in processes):
        return f"process {processes[0].pid} may not be traced: {access.denial(processes[0].pid)}"
    return None
