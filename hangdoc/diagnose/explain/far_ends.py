"""Follow a wait to the threads that should end it, and on to those that they wait for in turn."""

from collections.abc import Iterator, Sequence

from hangdoc.diagnose.matching.matcher import MatchScope
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.evidence import Evidence
from hangdoc.diagnose.verdict.graph import Vertex
from hangdoc.diagnose.verdict.wakers import Waits

MOST_PROCESSES = 16
MOST_THREADS = 64


def to_read(evidence: Evidence) -> dict[int, list[int]]:
    """Return the Python processes that a stuck job waits in, each with the threads whose reach would explain that."""
    job, found = evidence.job, {}
    for pid in list(dict.fromkeys(node.pid for node in evidence.scope.nodes if node.process.python))[:MOST_PROCESSES]:
        nodes = [node for node in job.living[pid] if node.stack.has_python and not node.in_background]
        has_open_wait = not evidence.ring and any(node.wait.kind == "lock" and not node.wait.holder for node in nodes)
        found[pid] = [node.thread.tid or 0 for node in nodes if has_open_wait and not node.is_main][:MOST_THREADS]
    return found


class FarEnds:
    """The threads beyond some that wait. `named` are further threads that a signature takes to be beyond them."""

    def __init__(self, waits: Waits, scope: MatchScope, waiters: Sequence[Node], named: Sequence[Node] = ()) -> None:
        self._waits, self._scope, self._waiters = waits, scope, set(waiters)
        self._stacks = {node.stack for node in waiters}
        self.waiter_of: dict[Node, Node] = {}
        """For each thread beyond, nearest first, the one that waits for it."""
        self._passes_on: set[Node] = set()
        queue = list(waiters[:MOST_THREADS])
        for node in queue:
            for other in (*self._next(node), *(named if node is queue[0] else ())):
                if len(self.waiter_of) < MOST_THREADS and other not in self.waiter_of and self._lies_beyond(other):
                    self.waiter_of[other] = node
                    queue.append(other)
        self.nodes = [node for node in self.waiter_of if not _only_serves(node)]
        """Those of them that are at work on something."""
        for node in self.nodes:
            self._passes_on.update(self.way_to(node)[:-1])

    @property
    def ends(self) -> list[Node]:
        """Those that wait for none of the others, the most telling first.

        Queues run full behind any blockage and empty ahead of it, so a wait on one says least.
        """
        ends = (node for node in self.nodes if node not in self._passes_on)
        return sorted(
            ends, key=lambda node: (_is_at_queue(node, "put"), _is_at_queue(node, "get"), not node.stack.users)
        )

    def way_to(self, node: Node) -> list[Node]:
        """Return the threads from one of the first waiters to this one."""
        way = [node]
        while way[-1] in self.waiter_of:
            way.append(self.waiter_of[way[-1]])
        return way[::-1]

    def _next(self, node: Node) -> list[Node]:
        job, scope = self._waits.job, self._scope
        if holder := job.holder(node):
            return [holder]
        # Any thread of a library could end a wait in its compiled code, and any of a server's could answer a socket.
        if node.wait.kind == "futex" or _asks_a_server(node):
            return []
        found = list(self._seen_wakers(node))
        if node.wait.kind == "lock":
            found += (other for other in job.living[node.pid] if other.thread.tid in node.thread.ended_by)
        if "awaits-result" in node.roles:
            tasks = (other for other in scope.nodes if "task" in other.roles and other in scope.awaited)
            found += (task for task in tasks if task.pid != node.pid and node.pid in job.lineage(task.pid))
        return [other for other in found if not self._only_shares_objects(node, other)]

    def _only_shares_objects(self, node: Node, other: Node) -> bool:
        """Return whether a thread that can reach a wait is on the same side of it, and so not meant to end it."""
        if "task" in other.roles or other.pid != node.pid:
            return False
        awaits_a_pool = "awaits-result" in node.roles and ("task" in node.roles or "awaits-result" in other.roles)
        return awaits_a_pool or other in self._scope.awaited

    def _seen_wakers(self, node: Node) -> Iterator[Node]:
        vertices: list[Vertex] = [node]
        seen = {*vertices}
        for vertex in vertices:
            wakers = self._waits.rules(vertex)
            for waker in (each for each in (*wakers.known, *wakers.possible) if each not in seen):
                seen.add(waker)
                if isinstance(waker, Node):
                    yield waker
                elif waker.kind != "ranks":
                    vertices.append(waker)

    def _lies_beyond(self, node: Node) -> bool:
        """A thread in the same wait cannot end it, and one that is known to wait for a waiter lies before it."""
        if node in self._waiters or node.stack in self._stacks or node is self._scope.nodes[0]:
            return False
        return self._waiters.isdisjoint(self._waits.graph.awaited(node))


def _asks_a_server(node: Node) -> bool:
    return any(channel.kind == "socket" for channel in node.wait.channels) and "multiprocessing" not in node.stack.call


def _only_serves(node: Node) -> bool:
    """Return whether it is a library's thread or worker that has nothing to do."""
    return node.in_background or (_is_at_queue(node, "get") and not node.stack.entry and "task" not in node.roles)


def _is_at_queue(node: Node, method: str) -> bool:
    return node.stack.call.partition(" > ")[0].endswith((f"/queue.py:{method}", f"/queues.py:{method}"))
