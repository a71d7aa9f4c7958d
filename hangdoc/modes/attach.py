"""Look at a job that hangdoc did not start, for a while, and diagnose it."""

import os
import time

from hangdoc.capture.process_tree import ProcessTree, is_ours
from hangdoc.errors import HangdocError
from hangdoc.linux import access, procfs
from hangdoc.model.diagnosis import ALARMING, Incident
from hangdoc.process_names import SUPERVISOR_NAME
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import confirm
from hangdoc.watch.settings import Settings

MOST_LOOKS = 12
SHORTEST_PAUSE = 1.0


def tree_of(pid: int) -> ProcessTree:
    """Raises HangdocError if `pid` is no process that could be watched."""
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


def observe(examiner: Examiner, settings: Settings) -> Incident:
    """For `--stall`, or for as long as `--kill-after` needs; a proved deadlock cuts that short."""
    tracker = examiner.tracker
    judgement = examiner.look()
    began = looked = tracker.clock.now
    wanted = settings.stall
    while judgement and judgement.verdict != "deadlocked" and looked - began < wanted:
        time.sleep(max(0.0, min(SHORTEST_PAUSE, began + wanted - tracker.clock.advance() + 0.002)))
        tracker.pulse()
        now = tracker.clock.now
        if now - began >= wanted or now - looked >= wanted / MOST_LOOKS or judgement.may_change_in == 0:
            judgement, looked = examiner.look(), tracker.clock.now
            if judgement and judgement.verdict == "stalled" and settings.kill and settings.kill_after:
                wanted = max(wanted, settings.kill_after)
    if judgement and settings.stall and judgement.verdict in ALARMING:
        judgement = confirm(examiner, judgement, everything=True)
    elif judgement:
        examiner.capture(judgement, everything=True)
    if not judgement:
        raise HangdocError(f"process {tracker.family.root.pid} ended while hangdoc looked at it")
    return examiner.incident()


def denial(incident: Incident) -> str | None:
    """Why nothing but the kernel's public figures could be read, if that is so."""
    processes = incident.snapshot.processes
    if all(process.blind and not access.may_read(process.pid) for process in processes):
        return f"process {processes[0].pid} may not be traced: {access.denial(processes[0].pid)}"
    return None
