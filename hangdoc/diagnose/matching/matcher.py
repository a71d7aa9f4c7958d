"""Match signatures against the threads that a verdict is about, and rank what they find."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from hangdoc.diagnose.matching.signature import Condition, Signature
from hangdoc.diagnose.threads import libraries, ops
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.labels import CutOff, Labels
from hangdoc.diagnose.threads.stacks import Stack
from hangdoc.formats.patterns import PATTERN_SECONDS
from hangdoc.model.snapshot import Event

MOST_FINDINGS = 4
ABOVE_COLLECTIVES = 63
"""A priority above that of the signatures which only say that a collective waits."""
STALE_PENALTY = 45
"""Points of priority that a match loses if the job made progress after the event that it rests on."""


@dataclass
class MatchScope:
    """What signatures may look at."""

    nodes: list[Node]
    """The threads of the processes concerned, those nearest the main thread first."""
    awaited: set[Node]
    ring: list[Node] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    recent: float = float("inf")
    """The age in seconds beyond which an event was followed by progress, and may be unrelated to the hang."""
    ranks: str = ""
    late_ranks: set[int] = field(default_factory=set)
    """The processes that a collective is waiting for."""
    untied: set[Event] = field(default_factory=set)
    """Those of `events` that nothing ties to the wait. No built-in signature rests on one."""


@dataclass
class Match:
    signature: Signature
    threads: dict[str, list[Node]]
    event: Event | None
    stale: bool
    holds_up_ranks: bool = False
    """Whether it says what a rank is stuck on while the others wait for it in a collective."""
    limited: bool = False
    """Whether the signature is a user's, whose patterns get a deadline."""

    @property
    def priority(self) -> float:
        priority = self.signature.priority - (STALE_PENALTY if self.stale else 0)
        return max(priority, ABOVE_COLLECTIVES + priority / 100) if self.holds_up_ranks else priority


class Matcher:
    def __init__(self, job: Job, scope: MatchScope) -> None:
        self._job, self._scope = job, scope
        self._order = {node: index for index, node in enumerate(scope.nodes)}
        self._by_stack: dict[Stack, list[Node]] = {}
        self._by_wait: dict[str, list[Node]] = {}
        for node in scope.nodes:
            self._by_stack.setdefault(node.stack, []).append(node)
            self._by_wait.setdefault(node.wait.kind, []).append(node)
        self._details = Labels({node.wait.detail for node in scope.nodes} - {""})
        self.notes: list[str] = []

    def matches(self, signatures: Iterable[tuple[Signature, bool]]) -> list[Match]:
        """Return the best match of each family, the root cause first.

        Each signature comes with a flag that says whether its patterns get a deadline.
        """
        best: dict[str, Match] = {}
        for match in sorted(self.every_match(signatures), key=lambda match: -match.priority):
            best.setdefault(match.signature.family, match)
        return list(best.values())[:MOST_FINDINGS]

    def every_match(self, signatures: Iterable[tuple[Signature, bool]]) -> Iterator[Match]:
        for signature, limited in signatures:
            try:
                yield from filter(None, [self._match(signature, limited)])
            except CutOff:
                self.notes.append(f"Signature {signature.id} was cut off: a pattern took over {PATTERN_SECONDS} s.")

    def _match(self, signature: Signature, limited: bool) -> Match | None:
        scope, ring, history = self._scope, signature.ring, signature.history
        if ring and not (
            scope.ring
            and ring.tasks == any(node.task for node in scope.ring)
            and ring.size in (None, len(scope.ring))
            and (not ring.has or any(node.wait.kind in ring.has for node in scope.ring))
        ):
            return None
        events = [event for event in scope.events if history and event.kind in history.kinds]
        if history and scope.untied and not (limited or history.optional):
            events = [event for event in events if event not in scope.untied]
        event = events[-1] if events else None
        if history and not event and not history.optional:
            return None
        threads: dict[str, list[Node]] = {}
        for condition in signature.threads:
            threads[condition.name] = self._threads_meeting(condition, threads, limited)
            if not threads[condition.name] and not condition.optional:
                return None
        for condition in signature.threads:
            if condition.held_by and threads[condition.name]:
                holders = set(map(self._job.holder, threads[condition.name]))
                threads[condition.held_by] = [node for node in threads[condition.held_by] if node in holders]
        ruled_out = {
            node.pid for condition in signature.none for node in self._threads_meeting(condition, threads, limited)
        }
        required = [threads[condition.name] for condition in signature.threads if not condition.optional]
        if signature.same_process and required:
            pids = set.intersection(*({node.pid for node in nodes} for nodes in required)) - ruled_out
            for condition in signature.threads:
                inside = [node for node in threads[condition.name] if node.pid in pids]
                threads[condition.name] = inside or (threads[condition.name] if condition.optional else [])
            if not pids:
                return None
        elif ruled_out:
            return None
        stale = bool(
            history and event and not (history.any_age or history.optional) and (event.age or 0) > scope.recent
        )
        first = next((threads[each.name] for each in signature.threads if not each.optional), [])
        is_sure = signature.certainty != "suspected" and not stale
        holds_up_ranks = is_sure and any(node.pid in scope.late_ranks for node in first)
        return Match(signature, threads, event, stale, holds_up_ranks, limited)

    def _threads_meeting(self, condition: Condition, named: dict[str, list[Node]], limited: bool) -> list[Node]:
        """Return the threads that meet a condition. `named` holds those that met the earlier ones."""
        stacks, nodes = self._job.stacks, self._scope.nodes
        if condition.wait:
            nodes = [node for kind in set(condition.wait) for node in self._by_wait.get(kind, ())]
        # Where many threads share each stack, few have frames of the user's.
        if (condition.users_code or condition.reenters) and len(self._by_stack) < len(nodes):
            own = (node for stack, alike in self._by_stack.items() if stack.users for node in alike)
            nodes = [node for node in own if not condition.wait or node.wait.kind in condition.wait]
        for part, pattern in condition.patterns():
            # Compiling a pattern costs more than all the rest, so one that no thread is left for is not compiled.
            if nodes and part in ("frames", "at", "calls"):
                having = stacks.having(part, pattern, limited)
                if nodes is self._scope.nodes:
                    nodes = [node for stack in having for node in self._by_stack.get(stack, ())]
                else:
                    nodes = [node for node in nodes if node.stack in having]
        if nodes and condition.not_frames:
            unwanted = stacks.having("frames", condition.not_frames, limited)
            nodes = [node for node in nodes if node.stack not in unwanted]
        if nodes and condition.detail:
            details = self._details.matching(condition.detail, limited)
            nodes = [node for node in nodes if node.wait.detail in details]
        if condition.held_by == condition.name and condition.name not in named:
            nodes = [node for node in nodes if self._job.holder(node) is node]
        elif condition.held_by:
            holders = set(named[condition.held_by])
            nodes = [node for node in nodes if self._job.holder(node) in holders]
        if condition.unlike:
            nodes = [node for node in nodes if node not in named[condition.unlike][:1]]
        if condition.waits_like:
            models = set(named[condition.waits_like])
            waits = {model.stack.library_wait for model in models} - {()}
            nodes = [node for node in nodes if node.stack.library_wait in waits and node not in models]
        if condition.called_by:
            callers = {node.stack.library for node in named[condition.called_by]}
            nodes = [node for node in nodes if not callers.isdisjoint(node.stack.callers)]
        return sorted(self._with_facts(condition, nodes), key=self._order.__getitem__)

    def _with_facts(self, condition: Condition, nodes: list[Node]) -> list[Node]:
        facts: tuple[tuple[bool | None, Callable[[Node], bool]], ...] = (
            (condition.main, lambda n: n.is_main),
            (condition.spinning, lambda n: n.thread.activity.spinning),
            (condition.forked, lambda n: n.process.forked),
            (condition.holder_gone, lambda n: n.wait.holder_gone),
            (condition.has_holder, lambda n: self._job.holder(n) is not None),
            (condition.users_lock, lambda n: not libraries.lock_keeper(n)),
            (condition.peerless, lambda n: (n.process.world_size or 0) > 1 and _is_unconnected(self._job, n)),
            (condition.only_rank, lambda n: (n.process.world_size or 0) <= 1 and _is_unconnected(self._job, n)),
            (condition.peer_is_below, lambda n: any(n.pid in self._job.lineage(pid)[1:] for pid in n.wait.processes)),
            (condition.live, lambda _: self._job.snapshot.live),
            (condition.last_worker, lambda n: ops.is_last_worker(self._job, n)),
            (True if condition.role else None, lambda n: condition.role in n.roles),
            (condition.vanished, lambda n: n.thread.tid is None),
            (condition.task if self._job.tasks or condition.task else None, lambda n: n.task is not None),
            (condition.awaited, lambda n: n in self._scope.awaited),
            (condition.background, lambda n: n.in_background),
            (condition.users_code, lambda n: bool(n.stack.users)),
            (condition.in_library, lambda n: bool(n.stack.library)),
            (condition.to_itself, lambda n: n.may_wait_for_own_process),
            (condition.reenters, lambda n: n.stack.library in n.stack.callers),
            (condition.threads_stayed, lambda n: libraries.threads_stayed(self._job, n)),
            (condition.holds_up_exit, lambda n: n.holds_up_exit),
            (condition.timed, lambda n: n.wait.timed),
            (condition.alone, lambda n: len(self._job.living[n.pid]) == 1),
            (condition.accelerator, lambda n: "accelerator" in n.process.devices),
            (True if condition.channel else None, lambda n: any(c.kind == condition.channel for c in n.wait.channels)),
            (True if condition.peer else None, lambda n: _peer(n) == condition.peer),
        )
        for expected, fact in facts:
            if expected is not None:
                nodes = [node for node in nodes if fact(node) == expected]
        return nodes


def _is_unconnected(job: Job, node: Node) -> bool:
    """Return whether its process has a socket to no other process, and has seen none end."""
    process, snapshot = node.process, job.snapshot
    is_connected = process.socket_peers or process.outside_sockets or process.blind
    return snapshot.live and not (is_connected or snapshot.lost_ranks or job.dead)


def _peer(node: Node) -> str:
    wait = node.wait
    if wait.outside or any(channel.outside for channel in wait.channels):
        return "outside"
    return "other" if wait.processes - {node.pid} else "own"
