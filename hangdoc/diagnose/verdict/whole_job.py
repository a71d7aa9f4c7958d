"""Evidence on the whole job: a server's work in hand, a ring beside its main threads, and `--progress`."""

import math
from collections.abc import Callable
from functools import cached_property

from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.deadlines import Deadlines
from hangdoc.diagnose.verdict.evidence import Evidence
from hangdoc.diagnose.verdict.graph import Source
from hangdoc.diagnose.verdict.rings import find_ring
from hangdoc.diagnose.verdict.servers.activity import ServerActivity
from hangdoc.diagnose.verdict.servers.jams import Holdups, Jam
from hangdoc.diagnose.verdict.servers.work import WorkInHand
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Verdict

LONGEST_PATIENCE = 5.0
"""Seconds for which a ring goes unreported, since the rest of the job usually stops soon after it."""


class JobEvidence:
    """What the rules of the whole job ask about, once its main threads have been judged."""

    quiet = 0.0
    """Seconds without progress, for a rule that has no count of its own: the rest of the job then goes on."""

    def __init__(self, main: Evidence, verdict: Verdict, judge: Callable[[Evidence], Verdict]) -> None:
        """`verdict` is the one that the job has by its main threads, and `main` the evidence for it.

        `judge` gives the verdict for the evidence on any other thread, as if that were a main one.
        """
        self._main, self._verdict = main, verdict
        self._job, self._graph, self._stall = main.job, main.inquiry.graph, main.stall
        self.rested = main.quiet if verdict == "idle" else 0
        """The pauses of a job that rests say as much about its tasks as two readings do."""
        self.is_calm = verdict not in ALARMING
        self.server = ServerActivity(WorkInHand(main.inquiry, self.rested))
        self.holdups, self._judge = Holdups(self.server), judge

    @cached_property
    def jam(self) -> Jam | None:
        """What keeps a server's requests waiting, unless its main thread is itself beyond waking."""
        return None if self._verdict in BEYOND_WAKING else self.holdups.jam

    @cached_property
    def beyond_waking(self) -> Verdict | None:
        """The verdict on the thread at the jam, if it has a fault and its process can serve nothing without it."""
        jam = self.jam
        if not jam or jam.others_go_on or not jam.stops_its_process:
            return None
        evidence = Evidence(self._main.inquiry, jam.thread)
        verdict = self._judge(evidence)
        return verdict if verdict in BEYOND_WAKING and evidence.fault else None

    @cached_property
    def lacks_mark(self) -> float | None:
        """Seconds since `--progress` last showed progress, if that is too long and nothing graver is known."""
        lacking, stopped = self._job.snapshot.since_progress_mark, Source.STOPPED in self._main.dependencies.by_source
        return (
            None if lacking is None or lacking < self._stall or self._verdict in BEYOND_WAKING or stopped else lacking
        )

    @cached_property
    def ring(self) -> list[Node]:
        """A ring that has no timeout, and no alarm that is worth waiting for."""
        job = self._job
        if not self.is_calm or job.snapshot.since_last_look is None:
            return []
        held = [node for node in (*job.nodes, *job.tasks) if not node.wait.timed and _has_an_owner(node)]
        held = [node for node in held if "given-up" not in node.roles]
        ring = find_ring(job, self._graph, held[0], held) if held else []
        if not ring or any(node.wait.timed and node.wait.kind != "gil" for node in ring):
            return []
        alarms = Deadlines(job, self._graph).alarms_of(ring)
        return [] if any(alarm.is_worth_waiting_for(self._age(ring), self._stall) for alarm in alarms) else ring

    @property
    def ripe_in(self) -> float:
        """Seconds until the ring is old enough to be reported, which are negative once it is."""
        return min(self._stall, LONGEST_PATIENCE) - self._age(self.ring) if self.ring else math.inf

    @property
    def ring_is_proved(self) -> bool:
        is_ripe = self.ripe_in <= 0 < self._age(self.ring)
        return is_ripe and not any(self._graph.dependencies(node).origins for node in self.ring)

    @property
    def ring_is_suspected(self) -> bool:
        # A file lock that several processes share may be held through any of them.
        is_old = bool(self.ring) and self._age(self.ring) >= self._stall and self._age(self.ring) > 0
        return is_old and all(len(node.wait.peers) <= 1 for node in self.ring)

    @property
    def members(self) -> str:
        return "tasks" if all(node.task for node in self.ring) else "threads"

    def _age(self, ring: list[Node]) -> float:
        return min(map(self._still_for, [node for node in ring if node.wait.kind != "gil"] or ring))

    def _still_for(self, node: Node) -> float:
        if node.task:
            return max(self.rested, node.task.unchanged_for)
        ran = node.thread.activity.ran
        return self._job.snapshot.observed if ran is None else ran


def _has_an_owner(node: Node) -> bool:
    return node.wait.kind == "file-lock" or (node.wait.holder is not None and node.wait.kind != "gil")
