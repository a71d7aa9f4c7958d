"""The wait graph: it leads from each thread to whatever could wake it, and on to the threads that can run unaided."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from hangdoc.diagnose.threads.job import Job, Node


class Source(Enum):
    """A reason why a thread can run without another thread's help."""

    RUNNING = auto()
    STOPPED = auto()
    DESIGN = auto()
    SLEEP = auto()
    NAP = auto()  # A timed wait that programs use as a sleep.
    TIMEOUT = auto()
    OUTSIDE = auto()


class Tie(IntEnum):
    """How much speaks for a thread's being able to end a wait that has no owner."""

    SEEN = auto()
    UNCLEARED = auto()  # It was not read in full, and may be the user's.
    STRANGER = auto()  # The same, for the thread of a library that has nothing to do with the wait.


class Group(NamedTuple):
    """Several threads as one vertex, so that n waits on a process of n threads make 2n edges and not n²."""

    kind: Literal["threads", "reachers", "handler", "non-daemon", "exit", "ranks"]
    pid: int
    of: Hashable = None
    """For `threads`, the Subject that they could touch; for `reachers`, the waiter; for `handler`, the signal."""


Vertex = Node | Group


@dataclass(slots=True)
class Wakers:
    """What could end one vertex's wait."""

    sources: list[tuple[Source, str]] = field(default_factory=list)
    """The reasons why it can run unaided, each with its words for the report."""
    known: list[Vertex] = field(default_factory=list)
    """The vertices that it is known to wait for."""
    possible: list[Vertex] = field(default_factory=list)
    """The wait has no owner, and any of these could end it."""
    doubtful: dict[Vertex, Tie] = field(default_factory=dict)
    """These were not seen to be able to end it, nor shown to be unable to."""
    signals: list[str] = field(default_factory=list)
    """The signals whose handlers could end it."""
    witnesses: list[Node] = field(default_factory=list)
    """Threads whose progress counts as this vertex's, but whose own wakers are not followed."""

    def add(self, ties: Iterable[tuple[Vertex, Tie | None]]) -> "Wakers":
        for vertex, tie in ties:
            if tie is Tie.SEEN:
                self.possible.append(vertex)
            elif tie:
                self.doubtful[vertex] = tie
        return self


class Origin(NamedTuple):
    source: Source
    why: str
    node: Node | None


class Dependencies:
    """All that a vertex waits for, directly or not, nearest first."""

    def __init__(self, vertices: dict[Vertex, Wakers]) -> None:
        self.vertices = vertices

    @cached_property
    def nodes(self) -> list[Node]:
        found = [vertex for vertex in self.vertices if isinstance(vertex, Node)]
        return list(dict.fromkeys(found + [node for wakers in self.vertices.values() for node in wakers.witnesses]))

    @cached_property
    def origins(self) -> list[Origin]:
        return [
            Origin(source, why, vertex if isinstance(vertex, Node) else None)
            for vertex, wakers in self.vertices.items()
            for source, why in wakers.sources
        ]

    @cached_property
    def by_source(self) -> dict[Source, list[Origin]]:
        found: dict[Source, list[Origin]] = {}
        for origin in self.origins:
            found.setdefault(origin.source, []).append(origin)
        return found

    @cached_property
    def last_progress(self) -> float | None:
        return min((age for node in self.nodes if (age := node.last_progress) is not None), default=None)


class WaitGraph:
    def __init__(self, wakers_of: Callable[[Vertex], Wakers], weakest: Tie = Tie.UNCLEARED) -> None:
        """The graph follows the ties up to `weakest`."""
        self.wakers, self.weakest = wakers_of, weakest
        self._dependencies: dict[Vertex, Dependencies] = {}

    def possible(self, vertex: Vertex) -> list[Vertex]:
        wakers = self.wakers(vertex)
        return [*wakers.possible, *(other for other, tie in wakers.doubtful.items() if tie <= self.weakest)]

    def dependencies(self, start: Vertex) -> Dependencies:
        queue, found = [start], {start: self.wakers(start)}
        for vertex in queue:
            # Ranks wait for each other, and so all have the same dependencies.
            if vertex in self._dependencies and start in self._dependencies[vertex].vertices:
                return self._dependencies[vertex]
            for waker in (*found[vertex].known, *self.possible(vertex)):
                if waker not in found:
                    found[waker] = self.wakers(waker)
                    queue.append(waker)
        self._dependencies[start] = dependencies = Dependencies(found)
        # If the ranks' shared vertex leads back to `start`, the two have the same dependencies: cache them for both.
        for hub in (vertex for vertex in queue if isinstance(vertex, Group) and vertex.kind == "ranks"):
            if len(found[hub].possible) > 1 and hub not in self._dependencies:
                self._dependencies[hub] = dependencies if self.leads_to(hub, start) else self.dependencies(hub)
        return dependencies

    def leads_to(self, start: Vertex, goal: Vertex, skips: Callable[[Vertex, Vertex], bool] = lambda *_: False) -> bool:
        """Return whether `start` depends on `goal`, without the steps from a vertex to a waker that `skips` names."""
        queue, seen = [start], {start}
        for vertex in queue:
            wakers = (*self.wakers(vertex).known, *self.possible(vertex))
            if goal in (fresh := [waker for waker in wakers if waker not in seen and not skips(vertex, waker)]):
                return True
            seen.update(fresh)
            queue += fresh
        return False

    def awaited(self, start: Vertex) -> list[Node]:
        """Return the threads that `start` is known to wait for, directly or not, itself included."""
        queue, seen = [start], {start}
        for vertex in queue:
            wakers = self.wakers(vertex)
            for waker in (*wakers.known, *wakers.witnesses):
                if waker not in seen:
                    seen.add(waker)
                    queue.append(waker)
        return [vertex for vertex in queue if isinstance(vertex, Node)]

    def awaited_with_writers(self, job: Job, start: Vertex) -> list[Node]:
        """Return the same, and the programs whose output those threads read, with what they wait for."""
        awaited = self.awaited(start)
        writers = {peer for node in awaited for each in node.wait.channels if each.output for peer in each.peers}
        return awaited + [node for main in filter(None, map(job.main, sorted(writers))) for node in self.awaited(main)]
