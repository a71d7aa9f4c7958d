"""Say which threads and processes are worth a closer reading than a look gives."""

from collections.abc import Callable, Iterator
from itertools import chain

from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.evidence import Evidence, Inquiry
from hangdoc.diagnose.verdict.graph import Dependencies
from hangdoc.diagnose.verdict.judge import starts
from hangdoc.diagnose.verdict.servers.activity import ServerActivity

MOST_STEPPERS = 16
MOST_FOLLOWED = 64
"""Beyond this many blocked threads, walking them all costs less than asking of each whether it can be woken."""
OWNERLESS = ("lock", "semaphore", "futex", "read", "write", "poll", "signal")

ThreadId = tuple[int, int]
"""A PID and a thread id."""


class Wanted:
    def __init__(self, evidence: Evidence, server: ServerActivity, worst_case: Callable[[], Evidence]) -> None:
        """`worst_case` gives the evidence as it would be if no thread could reach anything."""
        self._evidence, self._inquiry, self._job = evidence, evidence.inquiry, evidence.job
        self._server, self._worst_case = server, worst_case

    def processes(self) -> list[int]:
        """Return the processes that the verdict depends on, those nearest the main thread first."""
        nodes = (*self._evidence.dependencies.nodes, *self._worst_case().dependencies.nodes)
        return list(dict.fromkeys(node.pid for node in nodes))

    def movers(self) -> list[ThreadId]:
        """Return the threads whose progress counts as the job's."""
        return self._movers(self._evidence.dependencies)

    def busy_beside_requests(self) -> list[ThreadId]:
        """Return the threads that compute, in a server whose requests have waited for `--stall`."""
        computing = self._server.computing if self._server.work.overdue else []
        return [(node.pid, node.thread.tid or 0) for node in computing]

    def steppers(self) -> list[int]:
        """Return the processes whose steps could speak for the job, since it is known to wait for them."""
        graph, first = self._inquiry.graph, starts(self._inquiry)[:MOST_STEPPERS]
        awaited = (node for start in first for node in graph.awaited_with_writers(self._job, start))
        mains = (node for node in chain(awaited, self._server.pollers) if node.is_main)
        pids = (node.pid for node in mains if node.process.python and not node.in_background)
        return list(dict.fromkeys(pids))[:MOST_STEPPERS]

    def own_ranks(self) -> list[int]:
        return [each.pid for each in self._inquiry.rules.worlds[self._evidence.start.pid].ranks]

    def all_ranks(self) -> list[int]:
        """Return the processes that may take part in collectives."""
        worlds = dict.fromkeys(self._inquiry.rules.worlds.values())
        return [each.pid for world in worlds for each in world.ranks if each.rank is not None or world.in_collective]

    def slow_exits(self) -> Iterator[tuple[list[ThreadId], list[ThreadId]]]:
        """Yield, for each exit on an OOM that only progress keeps from being hung, the movers and all that have run."""
        job, stall = self._job, self._evidence.stall
        for pid, exiting_for in self._inquiry.rules.exiting.items():
            main = job.main(pid)
            if main and 0 < stall <= exiting_for and not (needs := self._inquiry.graph.dependencies(main)).origins:
                # It may be polling for an upload that a daemon thread or a child makes.
                others = (node for each in job.tree(pid) for node in job.living[each] if not node.in_background)
                ran = (node for node in others if self._evidence.is_recent(node.thread.activity.ran))
                yield self._movers(needs), [(node.pid, node.thread.tid or 0) for node in ran]

    def live_threads(self) -> list[Node]:
        """Return the threads whose reach is read first. Outside those processes, only their signals matter."""
        pids, nodes = set(self.processes()), self._job.nodes
        inside = (node for node in nodes if node.pid in pids and _can_be_walked(node) and "framework" not in node.roles)
        outside = (node for node in nodes if node.pid not in pids and node.stack.has_python and node.wait.timed)
        may_signal = (node for node in outside if not node.in_background and not node.stack.packages)
        return [*(node for node in inside if _is_live(self._inquiry, node)), *may_signal]

    def blocked_threads(self) -> list[Node]:
        """Return those that may pass a wake-up on, or else that may tie the wait to a fault."""
        start = self._worst_case().start  # It may be a child, while the parent only reads that child's heartbeat.
        own = self._blocked_for(self._evidence)
        return own if start == self._evidence.start else own + self._blocked_for(Evidence(self._inquiry, start))

    def _blocked_for(self, evidence: Evidence) -> list[Node]:
        graph = self._inquiry.with_strangers
        blocked = [node for node in graph.dependencies(evidence.start).nodes if _can_be_walked(node)]
        if not evidence.wakers and (evidence.strangers or evidence.users_beside) and not evidence.fault:
            return blocked
        blocked = [node for node in blocked if "framework" not in node.roles] if evidence.wakers else []
        if len(blocked) > MOST_FOLLOWED:
            return blocked

        def can_be_woken(node: Node) -> bool:
            nodes = (origin.node for origin in graph.dependencies(node).origins)
            return any(not each or (each.stack.has_python and _is_live(self._inquiry, each)) for each in nodes)

        return list(filter(can_be_woken, blocked))

    def hearing(self) -> list[int]:
        """Return the processes in which a Python signal handler could end some wait."""
        mains = filter(None, map(self._job.main, self.processes()))
        hearing = (main for main in mains if main.process.python and not _is_deaf(main))
        return [main.pid for main in hearing if main.process.handlers or main.wait.kind in OWNERLESS]

    def deaf(self) -> set[int]:
        """Return the processes whose handlers are not worth walking."""
        return {pid for pid in self._job.processes if (main := self._job.main(pid)) and _is_deaf(main)}

    def _movers(self, dependencies: Dependencies) -> list[ThreadId]:
        moving = (node for node in dependencies.nodes if self._evidence.is_recent(node.last_progress))
        return [(node.pid, node.thread.tid or 0) for node in moving]


def _can_be_walked(node: Node) -> bool:
    return node.stack.has_python and node.thread.tid is not None and not (node.is_main or node.relays_for)


def _is_live(inquiry: Inquiry, node: Node) -> bool:
    # A native wait counts as open to the outside until its stack has been read.
    waits_natively = node.wait.kind == "futex" and not node.wait.timed
    return node.last_progress == 0 or (bool(inquiry.rules(node).sources) and not waits_natively)


def _is_deaf(main: Node) -> bool:
    """No handler runs while the main thread waits in a framework's compiled code. An idle worker's do not count."""
    in_framework = main.wait.kind == "futex" and not main.stack.call and "framework" in main.roles
    return main.in_background or (in_framework and "ALRM" not in main.process.catches)
