"""A thread that polls may be looking at what any other thread does, so even a bystander's work may be its progress."""

from collections.abc import Iterable

from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.graph import Dependencies, Vertex, WaitGraph
from hangdoc.diagnose.verdict.wakers import WakerRules


class Polling:
    def __init__(self, rules: WakerRules, graph: WaitGraph) -> None:
        self._rules, self._graph = rules, graph
        self._pollers: dict[Dependencies, list[Node]] = {}

    def last_progress(self, start: Vertex, dependencies: Dependencies) -> float | None:
        """Return the seconds since progress, with that which the threads known to be waited for may be polling for."""
        pollers = [node for node in self._pollers_among(dependencies) if node.wait.kind != "sleep"]
        awaited = set(self._graph.awaited(start)) if pollers else set()
        ages = (dependencies.last_progress, self._seen_by(node for node in pollers if node in awaited))
        return min((age for age in ages if age is not None), default=None)

    def last_work_beside(self, dependencies: Dependencies) -> float | None:
        """Return the seconds since any work that a possible waker may be polling for."""
        return self._seen_by(self._pollers_among(dependencies))

    def _pollers_among(self, dependencies: Dependencies) -> list[Node]:
        if dependencies not in self._pollers:
            # In an exit after a failed allocation, timers count for nothing.
            nodes = (node for node in dependencies.nodes if node.pid not in self._rules.exiting)
            self._pollers[dependencies] = list(filter(_polls, nodes))
        return self._pollers[dependencies]

    def _seen_by(self, pollers: Iterable[Node]) -> float | None:
        ages = (self._graph.dependencies(group).last_progress for group in set(map(self._rules.everyone, pollers)))
        return min((age for age in ages if age is not None), default=None)


def _polls(node: Node) -> bool:
    wait = node.wait
    looks_again = wait.timed and wait.kind in ("lock", "futex", "semaphore", "sleep") and wait.holder is None
    has_purpose = not node.in_background and "futile-timeout" not in node.roles and node.stack.has_python
    return node.thread.activity.spinning or (looks_again and has_purpose)
