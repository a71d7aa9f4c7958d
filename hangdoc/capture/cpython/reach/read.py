"""Read the reach of one process's threads and signal handlers, within limits and without stopping it."""

import signal
import time
from collections import defaultdict, deque
from collections.abc import Collection, Hashable
from typing import NamedTuple

from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.capture.cpython.layouts import Layout
from hangdoc.capture.cpython.locks import Locks
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.pyspy import PythonStack
from hangdoc.capture.cpython.reach import nodes, roots
from hangdoc.capture.cpython.reach.findings import Dead, Findings, Found, Walker
from hangdoc.capture.cpython.reach.goals import Goals
from hangdoc.capture.cpython.reach.graph import Graph
from hangdoc.capture.cpython.reach.handlers import find_handlers, signal_name
from hangdoc.capture.cpython.reach.knowledge import knowledge
from hangdoc.capture.cpython.reach.modules import Modules
from hangdoc.capture.cpython.reach.nodes import Links
from hangdoc.capture.cpython.reach.walk import Walk
from hangdoc.linux.memory import Memory, Unreadable
from hangdoc.linux.tasks import Task
from hangdoc.model.reach import ProcessReach, Reach

ATTEMPTS = 6
STEPS_PER_TURN = 500
NODES_PER_FURTHER_THREAD = 100
MOST_NAMED = 5


class Limits(NamedTuple):
    """Where a walk is cut short."""

    nodes_per_thread: int = 25_000
    """How many objects, code objects and names one thread or handler may reach."""
    objects: int = 150_000
    """How many objects may be read in all."""
    nodes: int = 600_000
    """How many nodes the walks that are under way may hold between them, which bounds their memory."""
    seconds: float = 10.0


LIMITS = Limits()


def read_reach(
    pid: int,
    layout: Layout,
    image: range,
    stacks: dict[int, PythonStack],
    tasks: dict[int, Task],
    skip: Collection[Walker] = (),
    limits: Limits = LIMITS,
) -> ProcessReach:
    """Return what each thread and handler could come to touch. This never raises.

    `stacks` and `tasks` are from a look made a moment before. The threads and the handlers in `skip` are not walked,
    but others are still found to reach those threads' waits.
    """
    try:
        with Memory(pid) as memory:
            return Reading(pid, Objects(memory, layout), image, stacks, tasks, limits).result(skip)
    except Exception as error:  # The memory may hold anything, and no surprise in it may end the watch.
        reason = "its memory could not be read" if isinstance(error, Unreadable) else type(error).__name__
        return ProcessReach({}, None, (f"What its threads can reach is unknown: {reason}.",))


class Reading:
    """One reading of one process."""

    def __init__(
        self,
        pid: int,
        objects: Objects,
        image: range,
        stacks: dict[int, PythonStack],
        tasks: dict[int, Task],
        limits: Limits,
    ) -> None:
        self._pid, self._objects, self._stacks, self._tasks, self._limits = pid, objects, stacks, tasks, limits
        self._deadline = time.monotonic() + limits.seconds
        interpreter, heap = Interpreter(objects, stacks), objects.heap
        modules = Modules(heap, interpreter.modules)
        table = find_handlers(pid, heap, image)
        self._graph = Graph(pid, heap, modules, list((table or {}).values()))
        self._handlers = None if table is None else self._without_default(table)
        self._threads = {tid: self._read_thread(tid) for tid in stacks}
        finder = Goals(self._graph, Locks(pid, interpreter), image)
        self._goals = {tid: self._goals_of(finder, tid) for tid in stacks}
        self._dead = {Dead(name): links for name, links in roots.remains(heap, modules, "DEAD_THREADS")}
        self._findings = Findings(pid, self._goals, self._graph)

    def result(self, skip: Collection[Walker]) -> ProcessReach:
        walkers: list[Walker] = [each for each in (*self._stacks, *(self._handlers or ())) if each not in skip]
        found = self._walk([*self._dead])
        for _ in range(ATTEMPTS):
            found |= self._walk(walkers)
            walkers = [walker for walker in walkers if found[walker].gap in (nodes.TORN, nodes.NOT_BEGUN)]
            if not walkers or time.monotonic() > self._deadline:
                break
            self._graph.forget_data()
        known = {walker: each.reach for walker, each in found.items() if each.reach}
        gaps = _gaps(found)
        if self._handlers is None:
            gaps.append("Python's table of signal handlers was not found.")
        return ProcessReach(
            threads={walker: reach for walker, reach in known.items() if isinstance(walker, int)},
            handlers=None if self._handlers is None else {name: known.get(name) for name in self._handlers},
            gaps=tuple(gaps),
            objects=self._graph.visited,
            unsettled=bool(walkers) and time.monotonic() <= self._deadline,
            dead={walker.name: reach for walker, reach in known.items() if isinstance(walker, Dead)},
        )

    def of_some(self, threads: Collection[int], failed: dict[Dead, Links]) -> dict[Walker, Reach]:
        """Return the reach of these threads and of these failed tasks alone, from one attempt."""
        self._dead = failed
        found = self._walk([*failed]) | self._walk([*threads])
        return {walker: each.reach for walker, each in found.items() if each.reach}

    def _without_default(self, table: dict[int, int]) -> dict[str, int]:
        names = roots.functions_of(self._graph, table[signal.SIGINT]) if signal.SIGINT in table else []
        left_out = signal.SIGINT if any(name.full in knowledge().interrupts for name in names) else None
        return {signal_name(number): handler for number, handler in table.items() if number != left_out}

    def _read_thread(self, tid: int) -> roots.PythonThread | None:
        if time.monotonic() > self._deadline:
            return None
        try:
            return roots.read_thread(self._graph, self._objects, self._stacks[tid].thread_id)
        except Unreadable:
            return None

    def _goals_of(self, finder: Goals, tid: int) -> list[int] | None:
        thread, task = self._threads[tid], self._tasks.get(tid)
        try:
            return finder.of(thread, task) if thread and task else None
        except Unreadable:
            return None

    def _roots(self, walker: Walker) -> Links:
        """Read the roots just before their walk starts, since a running thread's variables do not last."""
        if time.monotonic() > self._deadline:
            return Links([nodes.NOT_BEGUN])
        if isinstance(walker, Dead):
            return self._dead[walker]
        try:
            if isinstance(walker, str):
                handler, main = (self._handlers or {})[walker], self._threads.get(self._pid)
                return roots.handler_roots(self._graph, handler, main, self._goals.get(self._pid) or [])
            thread = self._read_thread(walker)
            if thread:
                return roots.thread_roots(self._graph, thread, self._tasks.get(walker), walker == self._pid)
        except Unreadable:
            pass
        return Links([nodes.NOT_BEGUN])

    def _groups(self, walkers: list[Walker]) -> list[list[Walker]]:
        """Put together the threads that run the same code, and the signals that have the same handler."""
        groups: dict[Hashable, list[Walker]] = defaultdict(list)
        for walker in walkers:
            if isinstance(walker, str):
                groups[(self._handlers or {})[walker]].append(walker)
            elif isinstance(walker, Dead):
                groups[Dead].append(walker)
            else:
                thread = self._threads[walker]
                groups[tuple(frame.runs for frame in thread.frames) if thread else None].append(walker)
        return list(groups.values())

    def _walk(self, walkers: list[Walker]) -> dict[Walker, Found]:
        """Let the walks take turns, so that one which reaches everything cannot use up the limits of the others."""
        limits = self._limits
        found: dict[Walker, Found] = {}
        turns: deque[tuple[list[Walker], Walk | None]] = deque((group, None) for group in self._groups(walkers))
        held = 0
        while turns:
            group, walk = turns.popleft()
            if walk:
                held -= len(walk.reached)
            else:
                walk = Walk(self._graph, [self._roots(walker) for walker in group])
            walk.advance(STEPS_PER_TURN)
            size = len(walk.reached)
            too_large = size > limits.nodes_per_thread + NODES_PER_FURTHER_THREAD * (len(group) - 1)
            spent = self._graph.visited > limits.objects or time.monotonic() > self._deadline
            if not walk.finished and (too_large or spent or held + size > limits.nodes):
                walk.cut_short()
            if walk.finished:
                found |= self._findings.of(walk, group)
            else:
                held += size
                turns.append((group, walk))
        return found


def _gaps(found: dict[Walker, Found]) -> list[str]:
    """Return one sentence for each reason that left a reach unknown."""
    by_reason = defaultdict(list)
    for walker, (_, gap) in found.items():
        if gap and not isinstance(walker, Dead):
            by_reason[gap.value].append(f"thread {walker}" if isinstance(walker, int) else f"the SIG{walker} handler")
    gaps = []
    for reason, names in by_reason.items():
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        gaps.append(f"The reach of {', '.join(names[:MOST_NAMED])}{more} is unknown: {reason}.")
    return gaps
