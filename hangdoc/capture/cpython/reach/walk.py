"""Walk the graph for several threads at once.

Each thread is one bit of a mask, and each node remembers the mask of those that have reached it. Threads that are
parked in the same place arrive at what they share together, so that a thousand of them cost little more than one.
"""

from collections import deque
from collections.abc import Iterator

from hangdoc.capture.cpython.reach import nodes
from hangdoc.capture.cpython.reach.graph import Graph
from hangdoc.capture.cpython.reach.nodes import Links, Mark, Node


class Walk:
    """The thread whose roots are `roots[i]` has bit `i`."""

    def __init__(self, graph: Graph, roots: list[Links]) -> None:
        self._graph = graph
        self.reached: dict[Node, int] = {}
        self.findings: set[Mark] = set()
        self._queue: deque[Node] = deque()
        self._pending: dict[Node, int] = {}
        """For each node in the queue, the threads that have yet to follow its links."""
        self._waiting: dict[Node, list[tuple[Node, Node]]] = {}
        """For each condition, the sources and targets of the links that depend on it."""
        self._expanded: set[Node] = set()
        self._everyone = (1 << len(roots)) - 1
        for index, links in enumerate(roots):
            source = Mark("root", index)
            self.reached[source] = 1 << index
            self._follow(source, links, 1 << index)

    @property
    def finished(self) -> bool:
        return not self._queue

    def advance(self, steps: int) -> None:
        """Follow the links of at most this many nodes."""
        reached = self.reached
        for _ in range(steps):
            if self.finished:
                return
            node = self._queue.popleft()
            mask = self._pending.pop(node)
            for source, target in self._waiting.get(node, ()):
                self._arrive(target, mask & reached[source])
            if type(node) is Mark:
                self.findings.add(node)
            elif type(node) is not str:
                self._follow(node, self._graph.links(node), mask)

    def cut_short(self) -> None:
        """End the walk. The reach of each thread that still had links to follow is partial."""
        unfinished = 0
        for mask in self._pending.values():
            unfinished |= mask
        self.reached[nodes.TOO_LARGE] = self.reached.get(nodes.TOO_LARGE, 0) | unfinished
        self.findings.add(nodes.TOO_LARGE)
        self._queue.clear()

    def _follow(self, source: Node, links: Links, mask: int) -> None:
        reached = self.reached
        for target in links.always:
            if reached.get(target) != mask:
                self._arrive(target, mask)
        if not links.conditional:
            return
        if source not in self._expanded:
            self._expanded.add(source)
            for condition, target in links.conditional:
                if reached.get(condition) != self._everyone:
                    self._waiting.setdefault(condition, []).append((source, target))
        for condition, target in links.conditional:
            if condition in reached:
                self._arrive(target, mask & reached[condition])

    def _arrive(self, node: Node, mask: int) -> None:
        before = self.reached.get(node, 0)
        new = mask & ~before if before else mask
        if not new:
            return
        self.reached[node] = before | new if before else new
        if node in self._pending:
            self._pending[node] |= new
        else:
            self._pending[node] = new
            self._queue.append(node)


def bits(mask: int) -> Iterator[int]:
    """Yield the index of each bit that is set."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
