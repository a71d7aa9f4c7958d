"""Choose when to read reach, and of which threads. It costs too much for every look."""

import math

from hangdoc.diagnose.assessment import Assessment
from hangdoc.diagnose.threads.job import Node
from hangdoc.model.diagnosis import ALARMING
from hangdoc.watch.case import Case

COST_MULTIPLE = 2000
"""While nothing changes, readings are this many times their own length apart."""
FIRST_MULTIPLE = 4
"""After a reading that met a change, the multiple starts from this and doubles."""
FRESH_FOR = 10.0
"""Seconds for which a reading may serve a decision to end the job, if `--stall` is shorter than that."""


class ReachPlan:
    """A first reading takes in the live threads. A second adds the blocked ones that matter, if any."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._read_at, self._due_at, self._multiple = -math.inf, 0.0, FIRST_MULTIPLE
        self._took, self._found_a_waker = 0.0, False
        self._present: set[int | None] = set()
        self._walked: set[int | None] = set()

    def wanted(self) -> dict[int, set[int | None]]:
        """Return the threads to walk now, by the PID of each process that is to be read."""
        assessment = self._case.assess()
        # A single look shows no quiet, and ends nothing.
        quiet = assessment.suspect_for if self._case.settings.stall else None
        if quiet is None:
            return {}
        job, now = assessment.job, self._case.tracker.timeline.now
        has_moved = now - self._read_at > quiet
        nodes = assessment.wanted.live_threads()
        if not (has_moved and nodes):
            nodes += (node for node in job.nodes if node.thread.tid in self._walked)
            nodes += assessment.wanted.blocked_threads()
        if not (has_moved or now >= self._due_at or self._is_outdated(assessment, nodes)):
            return {}
        wanted: dict[int, set[int | None]] = {pid: set() for pid in assessment.wanted.hearing()}
        for node in nodes:
            wanted.setdefault(node.pid, set()).add(node.thread.tid)
        return wanted

    def note_reading(self, walked: dict[int, set[int | None]], seconds: float, complete: bool) -> None:
        """`complete` is false if a thread ended, or its objects changed, before it could be read."""
        assessment = self._case.assess()
        self._read_at, self._took = self._case.tracker.timeline.now, seconds
        self._found_a_waker = complete and assessment.outline.verdict not in ALARMING
        if complete:
            self._due_at, self._multiple = self._read_at + seconds * COST_MULTIPLE, FIRST_MULTIPLE
        else:
            self._due_at = self._read_at + seconds * self._multiple
            self._multiple = min(2 * self._multiple, COST_MULTIPLE)
        self._present = {node.thread.tid for node in assessment.job.nodes if node.stack.has_python}
        self._walked = set().union(*walked.values())

    def _is_outdated(self, assessment: Assessment, nodes: list[Node]) -> bool:
        job, age = assessment.job, self._case.tracker.timeline.now - self._read_at
        if any(event.kind == "thread-exception" and (event.age or 0) < age for event in job.snapshot.history):
            return True
        unwalked = {node.thread.tid for node in nodes} - self._walked
        # A job that is known to work may start threads all day.
        if unwalked & self._present or (unwalked and not self._found_a_waker):
            return True
        if assessment.outline.verdict not in ALARMING:
            return False
        # A thread that has ended may first have handed what it held to another.
        has_lost_one = bool(self._present - {node.thread.tid for node in job.nodes})
        is_old = age - self._took > max(job.snapshot.stall, FRESH_FOR)
        return has_lost_one or (self._case.done.stage != "watching" and is_old)
