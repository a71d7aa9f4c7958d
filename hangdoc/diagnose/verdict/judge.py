"""Reach the verdict: can anything still wake the main thread, and has anything that it waits for made progress?"""

import math
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.words import who
from hangdoc.diagnose.verdict.deadlines import LONGEST_WAIT, Deadline, Deadlines
from hangdoc.diagnose.verdict.graph import Dependencies, Group, Origin, Source, Vertex, WaitGraph
from hangdoc.diagnose.verdict.polling import Polling
from hangdoc.diagnose.verdict.rings import find_ring
from hangdoc.diagnose.verdict.wakers import WakerRules
from hangdoc.model.diagnosis import BEYOND_WAKING, Verdict
from hangdoc.units import format_duration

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

    @property
    def next_change_in(self) -> float:
        """The same as `may_change_in`, unless the verdict is as grave as it can be."""
        return math.inf if self.verdict in BEYOND_WAKING else self.may_change_in

    @property
    def rests_on_outdated_stacks(self) -> bool:
        """Whether it is `stalled` only for threads that have changed their stacks since the capture, as gRPC's do."""
        nodes = [origin.node for origin in self.dependencies.origins] if self.verdict == "stalled" else []
        return bool(nodes) and all(node and node.process.frozen and not node.stack.frames for node in nodes)


class Judge:
    def __init__(self, job: Job, hopeful: bool = False) -> None:
        """A `hopeful` judge takes every Python thread and handler to reach nothing. Its verdict is never acted on."""
        self.job, self._snapshot = job, job.snapshot
        self.rules = WakerRules(job, hopeful)
        self.graph = WaitGraph(self.rules)
        self._deadlines = Deadlines(job, self.graph, self.rules.touching)
        self._rings: dict[Dependencies, list[Node]] = {}
        self._polling = Polling(self.rules, self.graph)
        self._deadlines_on: dict[tuple[Dependencies, bool], list[Deadline]] = {}

    def whole_job(self) -> Judgement:
        root = self._snapshot.processes[0].pid
        units = [self._unit(start) for start in self._starts()]
        children = [child for unit in units if (child := self._awaited_child(unit))]
        leaving = [self._unit(main) for pid in self.rules.exiting if (main := self.job.main(pid))]
        stuck = [unit for unit in units if unit.verdict in BEYOND_WAKING]
        stuck.sort(key=self._nearness_to_cause)
        if len(stuck) == len(units):
            judgement = self._within_sweep(stuck[0]) or self._under_deadline(stuck) or replace(stuck[0], pids=(root,))
        elif own := [u for u in stuck if u.verdict == "deadlocked" or self.job.processes[u.pids[0]].python]:
            judgement = replace(own[0], pids=tuple(pid for unit in own for pid in unit.pids), partial=True)
        else:
            living = [unit for unit in units if unit.verdict not in BEYOND_WAKING]
            hung = next((child for child in children if child.verdict in BEYOND_WAKING), None)
            judgement = self._hung_on_exit(leaving) or hung or self._of_living(living, root)
        about = set(judgement.pids)
        others = [unit for unit in units if unit.pids[0] not in about and unit.verdict not in BEYOND_WAKING]
        return replace(
            self._against_progress_mark(judgement),
            may_change_in=min(map(self._may_change_in, [*units, *leaving, *children])),
            others_matter=len(units) == 1 or any(map(self._matters, others)),
        )

    def _nearness_to_cause(self, unit: Judgement) -> tuple[bool, ...]:
        """Sort the cause first: a `tee` hangs only because its feeder does, and a rank because another is exiting."""
        pid = unit.pids[0]
        return not self.job.processes[pid].python, unit.verdict != "deadlocked", pid not in self.rules.exiting

    def _hung_on_exit(self, leaving: list[Judgement]) -> Judgement | None:
        """Judge the processes that hang as they exit on an OOM. They hold memory, whether or not a parent waits."""
        hung = [unit for unit in leaving if unit.verdict == "hung"]
        return replace(hung[0], pids=tuple(unit.pids[0] for unit in hung), partial=True) if hung else None

    def _under_deadline(self, stuck: list[Judgement]) -> Judgement | None:
        """Narrow the verdict to what the job's own deadline would have ended, so that its parent can go on."""
        unit = next((unit for unit in stuck if unit.part), None)
        return replace(unit, pids=unit.part, partial=True) if unit else None

    def _awaited_child(self, unit: Judgement) -> Judgement | None:
        """Judge the one Python child that a living parent waits for, or whose output is all that keeps it moving.

        Whatever else the parent could do is a deadline on that child.
        """
        job, parent = self.job, unit.start
        if not isinstance(parent, Node) or unit.verdict in BEYOND_WAKING or not parent.process.python:
            return None
        wait, own = parent.wait, [pid for pid in job.children.get(parent.pid, ()) if not job.is_helper(pid)]
        peers = {*wait.peers, *(peer for each in wait.channels if each.output for peer in each.peers)}
        polls = wait.kind == "sleep" and "subprocess.py:" in parent.stack.call
        awaited = own if polls else [pid for pid in own if pid in peers]
        if len(awaited) != 1 or (wait.kind not in ("child", "read", "poll") and not polls):
            return None
        child = self._unit(job.main(awaited[0]) or Group("exit", awaited[0]))
        python = any(node.process.python for node in child.dependencies.nodes)
        if not python or parent in child.dependencies.vertices:
            return None
        tree = set(job.tree(awaited[0]))
        for origin in unit.dependencies.origins if child.verdict in BEYOND_WAKING else ():
            if origin.node and origin.node.pid not in tree:
                due_in = origin.node.wait.expires_in if "alarm" in origin.node.roles else None
                child = self._awaiting(child, [Deadline(origin.node, origin.why, due_in)])
        return replace(child, pids=child.part or (awaited[0],), partial=True)

    def _awaiting(self, unit: Judgement, deadlines: list[Deadline]) -> Judgement:
        """Spare a part that nothing can wake while the job has a deadline on it that is worth waiting for."""
        stall = self._snapshot.stall
        near = next((each for each in deadlines if each.is_worth_waiting_for(unit.stalled_for, stall)), None)
        if not near:
            return replace(unit, part=next((each.part for each in deadlines if each.part), unit.part))
        reason = f"the job has a deadline of its own: {who(self.job, near.node)} {near.why}"
        if unit.stalled_for < stall:
            return replace(unit, verdict="working", reason="", deadline=near)
        return replace(unit, verdict="stalled", reason=reason, deadline=near)

    def _may_change_in(self, unit: Judgement) -> float:
        if unit.deadline:
            multiple = 1 if unit.verdict == "working" else LONGEST_WAIT
            return multiple * self._snapshot.stall - unit.stalled_for
        if not unit.dependencies.origins and not (unit.stalled_for and self._snapshot.since_last_look):
            return 0  # A second look could prove a deadlock.
        left = self._snapshot.stall - unit.stalled_for
        return left if left > 0 else math.inf

    def _matters(self, unit: Judgement) -> bool:
        python = self.job.processes[unit.pids[0]].python
        return (
            not unit.by_design if python else any(self._recent(node.last_progress) for node in unit.dependencies.nodes)
        )

    def _starts(self) -> list[Vertex]:
        """Return the main thread of the job, or under a launcher that of each child."""
        queue: list[Vertex] = [Group("exit", root) for root in self.job.roots]
        seen = set(queue)
        starts: list[Vertex] = []
        for vertex in queue:
            if isinstance(vertex, Group) and self.job.is_launcher(vertex.pid):
                queue += [waker for waker in self.graph.wakers(vertex).known if waker not in seen]
                seen.update(self.graph.wakers(vertex).known)
            else:
                starts.append(self.job.main(vertex.pid) or vertex)
        return starts

    def _of_living(self, units: list[Judgement], root: int) -> Judgement:
        """Judge a job with no hung part. Helpers such as `tee` do not speak for the Python programs beside them."""
        python = [unit for unit in units if self.job.processes[unit.pids[0]].python]
        helpers = [unit for unit in units if not self.job.processes[unit.pids[0]].python]
        computing = [u for u in helpers if any(self._recent(n.thread.activity.computed) for n in u.dependencies.nodes)]
        order: tuple[Verdict, ...] = ("working", "stalled", "idle")
        chosen = min([*python, *computing] if python else units, key=lambda u: (order.index(u.verdict), u.stalled_for))
        stalled = [unit for unit in python or units if unit.verdict == "stalled"]
        if stalled and len(stalled) < len(python or units):
            pids = tuple(pid for unit in stalled for pid in unit.pids)
            return replace(min(stalled, key=lambda unit: unit.stalled_for), pids=pids, partial=True)
        return replace(chosen, pids=(root,))

    def _within_sweep(self, judgement: Judgement) -> Judgement | None:
        """Narrow the verdict to one stuck worker, if its Python parent joins it and others of its kind still work."""
        job, start = self.job, judgement.start
        if not isinstance(start, Node) or start.wait.kind != "child" or len(start.wait.peers) != 1:
            return None
        child = job.main(start.wait.peers[0])
        if not child or start in self.graph.dependencies(child).vertices:
            return None
        for pid in job.children.get(start.pid, ()):
            sibling = job.main(pid)
            alike = sibling and sibling is not child and _task(sibling) == _task(child)
            if sibling and alike and self._unit(sibling).verdict not in BEYOND_WAKING:
                return replace(judgement, pids=(child.pid,), partial=True)
        return None

    def _unit(self, start: Vertex) -> Judgement:
        unit = self._by_wakers(start)
        if unit.verdict not in BEYOND_WAKING:
            return unit
        exiting = any(node.pid in self.rules.exiting for node in unit.dependencies.nodes)
        if (unit.dependencies, exiting) not in self._deadlines_on:
            found = self._deadlines.on(unit.dependencies, unit.stalled_for, exiting)
            self._deadlines_on[unit.dependencies, exiting] = found
        return self._awaiting(unit, self._deadlines_on[unit.dependencies, exiting])

    def _by_wakers(self, start: Vertex) -> Judgement:
        snapshot, dependencies = self._snapshot, self.graph.dependencies(start)
        last_progress = self._polling.last_progress(start, dependencies)
        quiet = snapshot.observed if last_progress is None else last_progress
        if snapshot.since_progress_mark is not None:
            quiet = min(quiet, snapshot.since_progress_mark)
        if start.pid in self.rules.exiting:
            quiet = min(quiet, self.rules.exiting[start.pid])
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
        if origins and self._recent(self._polling.last_work_beside(dependencies)):
            return self._polled_work(base)
        if origins:
            return replace(base, verdict="stalled", reason=f"it may yet continue: {self._says(origins[0])}")
        exiting = any(self.job.main(pid) in dependencies.vertices for pid in islice(self.rules.exiting, MOST_EXITING))
        reason = "it is exiting after it ran out of memory" if exiting else "nothing is left that could wake it"
        return replace(base, verdict="hung", reason=reason, ring=self._ring(start, dependencies))

    def _ring(self, start: Vertex, dependencies: Dependencies) -> list[Node]:
        if dependencies not in self._rings:
            self._rings[dependencies] = find_ring(self.job, self.graph, start, dependencies.nodes)
        return self._rings[dependencies]

    def _working(self, base: Judgement) -> Judgement:
        exiting = self.rules.exiting.get(base.pids[0], 0)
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
            for node in (self.graph.awaited(start) if found else ())
            if node in dependencies.vertices
            for source, why in dependencies.vertices[node].sources
            if source in (Source.DESIGN, Source.SLEEP)
        ]
        if own := next((origin for node, origin in awaited if node.is_main), None):
            return own
        if Source.OUTSIDE in found or Source.RUNNING in found:
            return None
        # A thread that it may not be waiting for, and that keeps waking, is a heartbeat.
        sleepers = (origin for source in (Source.SLEEP, Source.NAP) for origin in found.get(source, ()))
        asleep = (o for o in sleepers if o.node and ((ran := o.node.thread.activity.ran) is None or ran >= quiet))
        return next(chain((origin for _, origin in awaited), found.get(Source.DESIGN, ()), asleep), None)

    def _against_progress_mark(self, judgement: Judgement) -> Judgement:
        lacking = self._snapshot.since_progress_mark
        stopped = Source.STOPPED in judgement.dependencies.by_source
        if lacking is None or lacking < self._snapshot.stall or judgement.verdict in BEYOND_WAKING or stopped:
            return judgement
        reason = "what --progress or --progress-file looks for has not appeared"
        root = (self._snapshot.processes[0].pid,)
        return replace(judgement, verdict="stalled", reason=reason, stalled_for=lacking, pids=root, partial=False)

    def spared_by(self, judgement: Judgement) -> str:
        """Return a sentence that names the thread or process because of which a `stalled` job is not called hung."""
        dependencies = judgement.dependencies
        moving = (node for node in dependencies.nodes if self._recent(node.last_progress))
        found = [*(Origin(Source.RUNNING, "still moves", node) for node in moving), *dependencies.origins]
        if judgement.deadline:
            found.insert(0, Origin(Source.TIMEOUT, judgement.deadline.why, judgement.deadline.node))
        if not found:
            return f"Process {judgement.start.pid} has not yet been quiet for --stall."
        _, why, node = found[0]
        if not node:
            return f"{why[0].upper()}{why[1:]}."
        where = f" of process {node.pid}" if len(self.job.processes) == 1 else ""
        return f"{who(self.job, node)}{where} {why}."

    def _recent(self, age: float | None) -> bool:
        return age is not None and age < self._snapshot.stall

    def _says(self, origin: Origin) -> str:
        return f"{who(self.job, origin.node)} {origin.why}" if origin.node else origin.why


def _task(main: Node) -> tuple[object, ...]:
    entry = main.stack.entry
    return (entry.file, entry.function) if entry else (main.process.name,)
