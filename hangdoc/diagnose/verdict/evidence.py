"""All that bears on the verdict on one main thread: its wakers, its faults and its progress."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any, Protocol, TypeVar

from hangdoc.diagnose.matching.match_scope import match_scope_of
from hangdoc.diagnose.matching.matcher import Matcher, MatchScope
from hangdoc.diagnose.matching.signature import Signature
from hangdoc.diagnose.threads.ages import youngest
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict import devices, live, progress
from hangdoc.diagnose.verdict.deadlines import Deadline, Deadlines
from hangdoc.diagnose.verdict.faults import find_fault
from hangdoc.diagnose.verdict.graph import Origin, Source, Vertex
from hangdoc.diagnose.verdict.rings import find_ring, is_open_to_any_thread, ring_beside
from hangdoc.diagnose.verdict.wakers import Waits

T = TypeVar("T")


class Signatures(Protocol):
    def __iter__(self) -> Iterator[tuple[Signature, bool]]: ...

    def faults(self) -> Iterable[tuple[Signature, bool]]: ...


class Inquiry(Waits):
    """What the evidence on all the main threads of one snapshot shares."""

    def __init__(self, job: Job, signatures: Signatures, assume_worst: bool = False) -> None:
        """`assume_worst` takes every thread to reach nothing and every wait to have a fault. It shows what to read."""
        super().__init__(job, assume_worst)
        self.signatures, self.assume_worst = signatures, assume_worst
        self._found: dict[Hashable, Any] = {}

    def once(self, key: Hashable, find: Callable[[], T]) -> T:
        """Thousands of ranks have the same dependencies, and so the same answers."""
        if key not in self._found:
            self._found[key] = find()
        return self._found[key]  # type: ignore[no-any-return]


class Evidence:
    def __init__(self, inquiry: Inquiry, start: Vertex, parents_deadlines: Iterable[Deadline] = ()) -> None:
        self.inquiry, self.start, self._parents_deadlines = inquiry, start, parents_deadlines
        self.job, self.snapshot, self.stall = inquiry.job, inquiry.job.snapshot, inquiry.job.snapshot.stall
        self.dependencies = inquiry.graph.dependencies(start)
        self.wakers = self.dependencies.origins
        """Whatever is live and may end the wait, apart from strangers."""
        self.exiting_for = inquiry.rules.exiting.get(start.pid)
        """Seconds for which its process has been exiting on a failed allocation."""

    def is_recent(self, age: float | None) -> bool:
        return age is not None and age < self.stall

    @cached_property
    def awaited(self) -> list[Node]:
        return self.inquiry.graph.awaited(self.start)

    @cached_property
    def awaited_with_writers(self) -> list[Node]:
        return self.inquiry.graph.awaited_with_writers(self.job, self.start)

    @cached_property
    def scope(self) -> MatchScope:
        return match_scope_of(self.inquiry, self.start, self.ring, self.quiet)

    # Progress

    @cached_property
    def last_progress(self) -> float | None:
        """Seconds since a waker made progress, or anything that a thread which it is known to wait for polls."""
        pollers = [node for node in self._pollers if node.wait.kind != "sleep"]
        awaited = set(self.awaited) if pollers else set()
        polled = progress.last_seen_by(self.inquiry, awaited.intersection(pollers))
        return youngest((self.dependencies.last_progress, polled))

    @cached_property
    def quiet(self) -> float:
        since = self.snapshot.observed if self.last_progress is None else self.last_progress
        return youngest((since, self.snapshot.since_progress_mark, self.exiting_for)) or 0

    @cached_property
    def moves(self) -> bool:
        runs = Source.RUNNING in self.dependencies.by_source and not self.snapshot.observed
        return runs or 0 in (self.last_progress, self.snapshot.since_progress_mark)

    @cached_property
    def since_step(self) -> float:
        """The same as `quiet`, with steps as progress however little they compute."""
        mains = (node for node in self.awaited_with_writers if node.is_main) if self.job.has_pace else ()
        paces = filter(None, (node.process.pace for node in mains))
        return min([self.quiet, *(pace.since_work for pace in paces if pace.is_learned)])

    @cached_property
    def overdue(self) -> progress.Overdue | None:
        if not (self.job.has_pace and self.wakers) or Source.STOPPED in self.dependencies.by_source:
            return None
        if not self.moves and self.resting and self.resting.source is Source.DESIGN:
            return None
        return progress.overdue_step(self.inquiry, self.start.pid, self.awaited_with_writers)

    @cached_property
    def polled_work(self) -> float | None:
        """Seconds since any work that a possible waker may be polling for."""
        return progress.last_seen_by(self.inquiry, self._pollers)

    @cached_property
    def _pollers(self) -> list[Node]:
        nodes = self.dependencies.nodes
        return self._shared("pollers", lambda: [node for node in nodes if progress.polls(self.inquiry, node)])

    @cached_property
    def device_waiter(self) -> Node | None:
        return next((node for node in self.awaited if devices.waits_for_device(self.job, node)), None)

    @cached_property
    def missing_peer(self) -> str:
        """Words for a rank that will never join what its device waits for, or else ""."""

        def is_stuck(main: Node) -> bool:
            other = Evidence(self.inquiry, main)
            return other.ring_is_proved or (other.quiet >= self.stall and not (other.moves or other.resting))

        if not self.device_waiter:
            return ""
        world = self.inquiry.rules.worlds[self.device_waiter.pid]
        return self.inquiry.once(world, lambda: devices.missing_peer(world, is_stuck))

    # What is live

    @cached_property
    def resting(self) -> Origin | None:
        if not self.wakers:
            return None
        writers = self.awaited_with_writers[len(self.awaited) :] if self.job.has_pace else []
        return live.resting(self.job, self.dependencies, self.awaited, writers, self.quiet)

    @cached_property
    def sleeps_in_a_known_loop(self) -> bool:
        """Whether it only sleeps, in a loop that a signature knows to poll."""
        if not (self.resting and self.resting.source in (Source.SLEEP, Source.NAP) and self.quiet >= self.stall):
            return False
        raising = (each for each in self.inquiry.signatures if each[0].raises_idle)
        return bool(Matcher(self.job, self.scope).matches(raising))

    @cached_property
    def beside_parked(self) -> list[Node]:
        """If a main thread is parked, the job's other threads, provided that any of them is live."""
        main = None if self.inquiry.assume_worst else live.parked_main(self.inquiry, self.awaited)
        if not main:
            return []
        # Until a native thread's stack has been read, the catalogue cannot list it.
        threads = live.unlisted_threads(self.job, [main.pid])
        others = [node for node in threads if node is not main and (node.stack.frames or node.is_main)]
        is_alive = any(live.is_live(node) or self.is_recent(node.last_progress) for node in others)
        return others if is_alive and not self.fault else []

    @cached_property
    def strangers(self) -> list[Origin]:
        """What is live and may end the wait only by way of a stranger."""
        origins = self.inquiry.with_strangers.dependencies(self.start).origins
        return [origin for origin in origins if origin.node not in self.dependencies.vertices]

    @cached_property
    def users_beside(self) -> tuple[Node, str] | None:
        return self._shared("users", lambda: next(live.users_beside(self.job, self.dependencies), None))

    @cached_property
    def deadlines(self) -> list[Deadline]:
        """The job's own deadlines on a wait that nothing else can end."""
        exiting, inquiry = self.awaits_exit, self.inquiry
        own = self._shared(
            exiting, lambda: Deadlines(self.job, inquiry.graph).on(self.dependencies, self.quiet, exiting)
        )
        return [*own, *self._parents_deadlines]

    @cached_property
    def deadline(self) -> Deadline | None:
        return next((each for each in self.deadlines if each.is_worth_waiting_for(self.quiet, self.stall)), None)

    # Faults

    @cached_property
    def awaits_exit(self) -> bool:
        """Whether it waits for a process that is exiting on a failed allocation."""
        return any(self.job.main(pid) in self.dependencies.vertices for pid in self.inquiry.rules.exiting)

    @cached_property
    def ring(self) -> list[Node]:
        """A ring that it is in or waits for. If nothing at all is live, any ring will do."""
        return [] if self.wakers else self._shared("ring", self._find_ring)

    def _find_ring(self) -> list[Node]:
        inquiry, start = self.inquiry, self.start
        ring = find_ring(self.job, inquiry.seen, start, inquiry.seen.dependencies(start).nodes)
        if self.strangers or self.users_beside:
            return [] if any(is_open_to_any_thread(self.job, node) for node in ring) else ring
        if ring:
            return ring
        nodes = self.dependencies.nodes
        return find_ring(self.job, inquiry.graph, start, nodes) or ring_beside(self.job, inquiry.graph, start, nodes)

    @cached_property
    def ring_is_proved(self) -> bool:
        """Whether two looks have found the ring's threads in the same waits."""
        if self.wakers or not self.quiet or self.snapshot.since_last_look is None:
            return False
        return bool(self.ring) and all(node.wait.kind == "gil" or node.thread.activity.ran != 0 for node in self.ring)

    @cached_property
    def fault(self) -> str:
        """The id of a fault that the wait is tied to, or ""."""
        inquiry = self.inquiry
        if self.ring or inquiry.assume_worst:
            return "ring"
        tied = inquiry.seen.dependencies(self.start).nodes
        return self._shared("fault", lambda: find_fault(inquiry, tied, self.scope, inquiry.signatures.faults()))

    def _shared(self, question: Hashable, find: Callable[[], T]) -> T:
        return self.inquiry.once((question, self.dependencies), find)
