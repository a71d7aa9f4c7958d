"""Choose when to read reach, and of which threads. It costs too much for every look."""

import math

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.model.diagnosis import ALARMING
from hangdoc.watch.case import Case

COST_MULTIPLE = 2000
"""While nothing changes, readings are this many times their own length apart."""
OWNERLESS = ("lock", "semaphore", "futex", "read", "write", "poll")


class ReachPlan:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._read_at, self._due_at = -math.inf, 0.0
        self._verdict, self._found_a_waker = "", False
        self._threads: set[int | None] = set()

    def wanted(self) -> dict[int, list[int]]:
        """Return the processes to read now, by PID, each with the threads that need no walk."""
        case = self._case
        (judge, judgement), suspicion = case.judge(), case.suspicion()
        if suspicion.verdict not in ALARMING and judgement.verdict not in ALARMING:
            return {}
        job, now = judge.job, case.tracker.timeline.now
        chain = {node.pid for each in (judgement, suspicion) for node in each.dependencies.nodes}
        processes = {pid: _to_walk(job, pid, pid in chain) for pid in job.processes if job.processes[pid].python}
        processes = {pid: nodes for pid, nodes in processes.items() if nodes or (pid in chain and _may_hear(job, pid))}
        stale = suspicion.verdict in ALARMING and now - self._read_at > suspicion.stalled_for
        if not self._found_a_waker:
            stale |= any(node.thread.tid not in self._threads for nodes in processes.values() for node in nodes)
        if judgement.verdict in ALARMING:
            old = case.done.stage != "watching" and now - self._read_at > max(job.snapshot.stall, 10)
            stale |= judgement.verdict != self._verdict or old
        if not stale and now < self._due_at:
            return {}
        return {
            pid: [node.thread.tid or 0 for node in job.living[pid] if node not in nodes]
            for pid, nodes in processes.items()
        }

    def note_reading(self, seconds: float, complete: bool) -> None:
        """`complete` is false if a thread that mattered had ended before it could be read."""
        judge, judgement = self._case.judge()
        self._found_a_waker = complete and judgement.verdict not in ALARMING
        self._read_at = self._case.tracker.timeline.now
        self._due_at, self._verdict = self._read_at + seconds * COST_MULTIPLE, judgement.verdict
        self._threads = {node.thread.tid for node in judge.job.nodes}


def _to_walk(job: Job, pid: int, in_chain: bool) -> set[Node]:
    """Return the threads whose reach can matter. Outside the chain, that is only for the signals that they may send."""
    python = (node for node in job.living[pid] if node.stack.has_python and not node.serves_only)
    if in_chain:
        return {node for node in python if node.thread.daemon is not None}
    return {node for node in python if node.stack.users and not node.in_background and node.wait.timed}


def _may_hear(job: Job, pid: int) -> bool:
    """Return whether a signal handler could end some wait of the process."""
    main = job.main(pid)
    return bool(main and not main.in_background and (main.process.handlers or main.wait.kind in OWNERLESS))
