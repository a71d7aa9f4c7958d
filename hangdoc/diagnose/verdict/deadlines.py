"""Find the deadlines that a job has set on a part of itself. Each will end that part's hang, and the job goes on."""

from collections.abc import Iterator
from typing import NamedTuple

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Dependencies, WaitGraph

LONGEST_WAIT = 10
"""What may yet come, but is not known to, is waited for until the job has been quiet for this many times `--stall`."""
LAG = 2.0
"""Seconds by which a watchdog may have started after the part that it guards went quiet."""


class Deadline(NamedTuple):
    node: Node
    why: str
    due_in: float | None
    part: tuple[int, ...] = ()
    """The processes that it would end, where those are less than the whole."""

    def is_worth_waiting_for(self, quiet: float, stall: float) -> bool:
        return quiet + (self.due_in or 0) < LONGEST_WAIT * stall


class Deadlines:
    def __init__(self, job: Job, graph: WaitGraph) -> None:
        self._job, self._graph = job, graph

    def on(self, dependencies: Dependencies, quiet: float, exiting: bool) -> list[Deadline]:
        """Return the deadlines on threads that nothing can wake. In an exit after an OOM, only alarms count."""
        pids = dict.fromkeys(node.pid for node in dependencies.nodes)
        above = dict.fromkeys(ancestor for pid in pids for ancestor in self._job.lineage(pid))
        found = list(self._alarms(above))
        if not exiting:
            found += self._timeouts(pids, quiet)
            found += self._watchdogs(pids, above, quiet)
        return found

    def alarms_of(self, nodes: list[Node]) -> Iterator[Deadline]:
        """Yield the timers that these threads' own processes have set."""
        return self._alarms(dict.fromkeys(node.pid for node in nodes))

    def _alarms(self, pids: dict[int, None]) -> Iterator[Deadline]:
        job = self._job
        for pid in pids:
            if (main := job.main(pid)) and (alarm := main.process.alarm):
                part = tuple(job.children[pid]) if job.is_launcher(pid) else (pid,)
                yield Deadline(main, "has set a timer", alarm.due_in, () if pid in job.roots else part)

    def _timeouts(self, pids: dict[int, None], quiet: float) -> Iterator[Deadline]:
        """Yield the threads of these processes whose timeouts may end the process or fail its call."""
        for node in (node for pid in pids for node in self._job.living[pid]):
            came_round = (ran := node.thread.activity.ran) is not None and ran < quiet
            if "deadline" in node.roles and node.wait.timed and not came_round:
                yield Deadline(node, "has a timeout", node.wait.expires_in)
            elif not node.is_main and node.stack.has_python and self._can_signal(node):
                once = "alarm" in node.roles
                yield Deadline(node, "can signal or end the process", node.wait.expires_in if once else None)

    def _watchdogs(self, pids: dict[int, None], above: dict[int, None], quiet: float) -> Iterator[Deadline]:
        """Yield the other processes that may be about to send a signal, as `(sleep 60; kill $probe) &` is."""
        job = self._job
        for pid in job.processes:
            main = job.main(pid)
            if not main or pid in pids or pid in above:
                continue
            ran = main.thread.activity.ran
            if "shell" in main.roles and main.wait.kind == "child" and (ran is None or ran >= quiet - LAG):
                for child in filter(None, map(job.main, job.children.get(pid, ()))):
                    if child.wait.kind == "sleep" and child.process.alarm:
                        yield Deadline(main, "has a command to run after its sleep", child.process.alarm.due_in)
            for node in job.living[pid] if main.process.python else ():
                if self._can_signal(node):
                    yield Deadline(node, "can signal a process", None)

    def _can_signal(self, node: Node) -> bool:
        reach = node.thread.reach
        if not reach or reach.partial or not reach.signals or node.in_background:
            return False
        return bool(self._graph.dependencies(node).origins)
