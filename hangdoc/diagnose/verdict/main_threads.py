"""Judge one main thread: can anything still wake it, and has anything that it waits for made progress?"""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.ranks import World
from hangdoc.diagnose.threads.words import who
from hangdoc.diagnose.verdict.deadlines import LONGEST_WAIT, Deadline, Deadlines
from hangdoc.diagnose.verdict.devices import missing_peer, waits_for_device
from hangdoc.diagnose.verdict.graph import Dependencies, Origin, Source, Vertex, WaitGraph
from hangdoc.diagnose.verdict.overdue import overdue_step
from hangdoc.diagnose.verdict.polling import Polling
from hangdoc.diagnose.verdict.rings import find_ring
from hangdoc.diagnose.verdict.wakers import WakerRules
from hangdoc.formats.units import format_duration
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Verdict
from hangdoc.model.snapshot import Process

MOST_EXITING = 16
LONGEST_EXIT = 10
"""An exit after an OOM that takes longer than this many times `--stall` is reported, though it still moves."""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    start: Vertex
    dependencies: Dependencies
    stalled_for: float
    pids: tuple[int, ...]
    """The processes that it is about."""
    ring: list[Node] = field(default_factory=list)
    partial: bool = False
    only_sleeps: bool = False
    by_design: bool = False
    may_change_in: float = math.inf
    """Seconds until the verdict could turn graver with nothing happening in the job."""
    others_matter: bool = False
    """Beside a partial verdict, there is more than helpers and servers."""
    deadline: Deadline | None = None
    """The job's own deadline, which is all that keeps it from being hung."""
    part: tuple[int, ...] = ()
    """The processes that a deadline too far off to wait for would have ended."""
    aside: bool = False
    """Whether the rest of the job goes on without what is stuck."""
    overdue: Node | None = None
    """The thread whose step is overdue, where that is why it is `stalled`."""

    @property
    def next_change_in(self) -> float:
        """The same as `may_change_in`, unless the verdict is as grave as it can be."""
        return math.inf if self.verdict in BEYOND_WAKING else self.may_change_in

    @property
    def rests_on_outdated_stacks(self) -> bool:
        """Whether it is `stalled` only for threads that have changed their stacks since the capture, as gRPC's do."""
        nodes = [origin.node for origin in self.dependencies.origins] if self.verdict == "stalled" else []
        return bool(nodes) and all(
            node and _has_native_frames(node.process) and not node.stack.frames for node in nodes
        )


def _has_native_frames(process: Process) -> bool:
    return any(frame.kind == "native" for thread in process.threads for frame in thread.frames)


class MainThreads:
    def __init__(self, job: Job, rules: WakerRules, graph: WaitGraph) -> None:
        self._job, self._snapshot, self._rules, self._graph = job, job.snapshot, rules, graph
        self._deadlines = Deadlines(job, graph)
        self._polling = Polling(rules, graph)
        self._missing_peers: dict[World, str] = {}
        self._rings: dict[Dependencies, list[Node]] = {}
        self._deadlines_on: dict[tuple[Dependencies, bool], list[Deadline]] = {}

    def judge(self, start: Vertex) -> Judgement:
        unit = self._by_wakers(start)
        if unit.verdict not in BEYOND_WAKING:
            return self._by_pace(self._by_devices(unit))
        exiting = any(self._job.main(pid) in unit.dependencies.vertices for pid in self._rules.exiting)
        if (unit.dependencies, exiting) not in self._deadlines_on:
            found = self._deadlines.on(unit.dependencies, unit.stalled_for, exiting)
            self._deadlines_on[unit.dependencies, exiting] = found
        return self.awaiting(unit, self._deadlines_on[unit.dependencies, exiting])

    def awaiting(self, unit: Judgement, deadlines: list[Deadline]) -> Judgement:
        """Spare a part that nothing can wake while the job has a deadline on it that is worth waiting for."""
        stall = self._snapshot.stall
        near = next((each for each in deadlines if each.is_worth_waiting_for(unit.stalled_for, stall)), None)
        if not near:
            return replace(unit, part=next((each.part for each in deadlines if each.part), unit.part))
        reason = f"the job has a deadline of its own: {who(self._job, near.node)} {near.why}"
        if unit.stalled_for < stall:
            return replace(unit, verdict="working", reason="", deadline=near)
        return replace(unit, verdict="stalled", reason=reason, deadline=near)

    def may_change_in(self, unit: Judgement) -> float:
        if unit.deadline:
            multiple = 1 if unit.verdict == "working" else LONGEST_WAIT
            return multiple * self._snapshot.stall - unit.stalled_for
        if not unit.dependencies.origins and not (unit.stalled_for and self._snapshot.since_last_look):
            return 0  # A second look could prove a deadlock.
        left = self._snapshot.stall - unit.stalled_for
        return min(left if left > 0 else math.inf, unit.may_change_in)

    def _by_devices(self, unit: Judgement) -> Judgement:
        """Take a wait for a device for work, unless a rank that the device waits for will never join."""
        awaited = self._graph.awaited(unit.start) if unit.verdict == "stalled" else []
        waiter = next((node for node in awaited if waits_for_device(self._job, node)), None)
        if not waiter:
            return unit
        world = self._rules.worlds[waiter.pid]
        if world not in self._missing_peers:
            self._missing_peers[world] = missing_peer(world, lambda main: self._by_wakers(main).verdict in ALARMING)
        if peer := self._missing_peers[world]:
            return replace(unit, reason=f"{who(self._job, waiter)} waits for its device, and {peer}")
        reason = f"it has waited for its device for {format_duration(unit.stalled_for)}, as for one long kernel"
        return replace(unit, verdict="working", reason=reason, stalled_for=0)

    def _by_pace(self, unit: Judgement) -> Judgement:
        """Call a job `stalled` that seems to work or to rest, if its step is overdue and nothing real goes on."""
        job, stall = self._job, self._snapshot.stall
        if not job.has_pace or unit.by_design:
            return unit
        if unit.verdict == "stalled":
            return self._unless_stepping(unit)
        awaited = self._graph.awaited_with_writers(job, unit.start)
        found = overdue_step(job, awaited, lambda pid: self._with_children_and_ranks(unit.start.pid, pid))
        if not found or Source.STOPPED in unit.dependencies.by_source:
            return unit
        mark = self._snapshot.since_progress_mark
        quiet = found.quiet_for if mark is None else min(found.quiet_for, mark)
        if quiet < stall:
            return replace(unit, may_change_in=stall - quiet)
        reason = f"its step is overdue, and {who(job, found.node)} only {found.how}"
        return replace(unit, verdict="stalled", reason=reason, stalled_for=quiet, only_sleeps=False, overdue=found.node)

    def _with_children_and_ranks(self, *pids: int) -> set[int]:
        ranks = (rank.pid for pid in pids for rank in self._rules.worlds[pid].ranks)
        return {each for root in {*pids, *ranks} for each in self._job.tree(root)}

    def _unless_stepping(self, unit: Judgement) -> Judgement:
        """Count steps as progress, however little they compute."""
        mains = (node for node in self._graph.awaited_with_writers(self._job, unit.start) if node.is_main)
        paces = filter(None, (node.process.pace for node in mains))
        quiet = min([unit.stalled_for, *(pace.since_work for pace in paces if pace.is_learned)])
        if quiet < min(unit.stalled_for, self._snapshot.stall):
            return replace(unit, verdict="working", reason="", stalled_for=quiet)
        return replace(unit, stalled_for=quiet)

    def _by_wakers(self, start: Vertex) -> Judgement:
        snapshot, dependencies = self._snapshot, self._graph.dependencies(start)
        last_progress = self._polling.last_progress(start, dependencies)
        quiet = snapshot.observed if last_progress is None else last_progress
        if snapshot.since_progress_mark is not None:
            quiet = min(quiet, snapshot.since_progress_mark)
        if start.pid in self._rules.exiting:
            quiet = min(quiet, self._rules.exiting[start.pid])
        base = Judgement("working", "", start, dependencies, quiet, (start.pid,))
        origins = dependencies.origins
        if not origins and quiet > 0 and snapshot.since_last_look is not None:
            ring = self._ring(start, dependencies)
            if ring and all(node.wait.kind == "gil" or node.thread.activity.ran != 0 for node in ring):
                return replace(base, verdict="deadlocked", reason="its threads wait for each other", ring=ring)
        running = Source.RUNNING in dependencies.by_source
        if last_progress == 0 or snapshot.since_progress_mark == 0 or (running and not snapshot.observed):
            return self._working(base)
        if resting := self._resting(start, dependencies, quiet):
            sleeps = resting.source in (Source.SLEEP, Source.NAP)
            serves = resting.source is Source.DESIGN
            return replace(base, verdict="idle", reason=self._says(resting), only_sleeps=sleeps, by_design=serves)
        if quiet < snapshot.stall:
            return self._working(base)
        if origins and self.is_recent(self._polling.last_work_beside(dependencies)):
            return self._polled_work(base)
        if origins:
            return replace(base, verdict="stalled", reason=f"it may yet continue: {self._says(origins[0])}")
        exiting = any(self._job.main(pid) in dependencies.vertices for pid in islice(self._rules.exiting, MOST_EXITING))
        reason = "it is exiting after it ran out of memory" if exiting else "nothing is left that could wake it"
        return replace(base, verdict="hung", reason=reason, ring=self._ring(start, dependencies))

    def _ring(self, start: Vertex, dependencies: Dependencies) -> list[Node]:
        if dependencies not in self._rings:
            ring = find_ring(self._job, self._graph, start, dependencies.nodes)
            self._rings[dependencies] = ring or self._ring_beside(start, dependencies)
        return self._rings[dependencies]

    def _ring_beside(self, start: Vertex, dependencies: Dependencies) -> list[Node]:
        """Return a ring among the threads that it does not depend on, so that knowing less never makes a deadlock."""
        others = self._threads_around(list(dict.fromkeys(node.pid for node in dependencies.nodes)))
        ring = find_ring(self._job, self._graph, start, others, wide=True)
        return [] if any(self._graph.dependencies(node).origins for node in ring) else ring

    def _threads_around(self, pids: list[int]) -> list[Node]:
        """Return the threads of these processes, and of every process that one of them waits for in turn."""
        living, seen, pending = self._job.living, set(pids), deque(pids)
        threads: list[Node] = []
        while pending:
            for node in living.get(pending.popleft(), ()):
                threads.append(node)
                pending += sorted(node.wait.processes - seen)
                seen.update(node.wait.processes)
        return threads

    def _working(self, base: Judgement) -> Judgement:
        exiting = self._rules.exiting.get(base.pids[0], 0)
        if exiting > LONGEST_EXIT * self._snapshot.stall > 0:
            reason = f"its exit, after it ran out of memory, is still going on after {format_duration(exiting)}"
            return replace(base, verdict="stalled", reason=reason)
        return base

    def _polled_work(self, base: Judgement) -> Judgement:
        """Judge a job whose only progress is work that a waker may be polling for. `--kill-after` leaves it."""
        if base.stalled_for < LONGEST_WAIT * self._snapshot.stall:
            return replace(base, stalled_for=0)
        waited = format_duration(base.stalled_for)
        reason = f"other threads work, but what could wake it has only polled for {waited}"
        return replace(base, verdict="stalled", reason=reason, stalled_for=0)

    def _resting(self, start: Vertex, dependencies: Dependencies, quiet: float) -> Origin | None:
        """Return what makes the job idle, or None if nothing does."""
        found = dependencies.by_source
        if Source.STOPPED in found:
            return found[Source.STOPPED][0]
        awaited = [
            (node, Origin(source, why, node))
            for node in (self._awaited_or_paced(start) if found else ())
            if node in dependencies.vertices and not self._job.is_service(node.pid)
            for source, why in dependencies.vertices[node].sources
            if source in (Source.DESIGN, Source.SLEEP)
        ]
        if own := next((origin for node, origin in awaited if node.is_main), None):
            return own
        # A thread that it may not be waiting for, and that keeps waking, is a heartbeat.
        sleepers = (origin for source in (Source.SLEEP, Source.NAP) for origin in found.get(source, ()))
        asleep = [o for o in sleepers if o.node and self._has_slept(o.node, quiet)]
        if Source.OUTSIDE in found or Source.RUNNING in found:
            # A cluster's own threads always listen to the outside.
            return next((o for o in asleep if o.node and o.node.works_for), None)
        serving = found.get(Source.DESIGN, [])
        # Whoever waits for ranks or for a library's tasks does not wait for the clients of a metrics endpoint.
        if serving and any(node.works_for or "collective" in node.roles for node in self._graph.awaited(start)):
            serving = [origin for origin in serving if not origin.node or origin.node.is_main]
        return next(chain((origin for _, origin in awaited), serving, asleep), None)

    def _awaited_or_paced(self, start: Vertex) -> list[Node]:
        """Return the threads that it is known to wait for, and the loops with a pace whose output those read."""
        awaited = self._graph.awaited(start)
        writers = self._graph.awaited_with_writers(self._job, start)[len(awaited) :] if self._job.has_pace else []
        return [*awaited, *(node for node in writers if node.process.pace)]

    def _has_slept(self, node: Node, quiet: float) -> bool:
        ran = node.thread.activity.ran
        return (ran is None or ran >= quiet) and not self._job.is_service(node.pid)

    def is_recent(self, age: float | None) -> bool:
        return age is not None and age < self._snapshot.stall

    def _says(self, origin: Origin) -> str:
        return f"{who(self._job, origin.node)} {origin.why}" if origin.node else origin.why
