"""Tell which of a server's threads and processes are getting on with the work that it has in hand."""

import math
from functools import cached_property

from hangdoc.diagnose.threads.ages import SAMPLING_LAG
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.evidence import Evidence
from hangdoc.diagnose.verdict.live import has_slept
from hangdoc.diagnose.verdict.postures import Posture, far_end, posture
from hangdoc.diagnose.verdict.servers.work import WorkInHand, is_on_errand, is_stream


class ServerActivity:
    def __init__(self, work: WorkInHand) -> None:
        self.work, self._job, self._stall = work, work.job, work.stall

    @cached_property
    def computing(self) -> list[Node]:
        own = (node for node in self._job.nodes if not (node.in_background or "awaits-message" in node.roles))
        recent = (node for node in own if self.work.is_recent(self.work.dated(node, node.thread.activity.computed)))
        return [node for node in recent if not node.thread.activity.spinning]

    @cached_property
    def working(self) -> set[int]:
        """The processes in which requests are being served. Health checks are too light and too quick to show."""
        return self.answering | {node.pid for node in self.computing}

    @cached_property
    def answering(self) -> set[int]:
        """Those of them that do more than compute, as a process does that only prepares requests for the queue."""
        found = {pid for pid, each in self.work.clients.items() if self.work.is_recent(each.served)}
        found.update(pid for pid in self._job.processes if self._device_works(pid))
        errands = (node for node in self.work.others if node.pid in self.work.front_ends and is_on_errand(node))
        found.update(node.pid for node in (*self.work.requests, *errands) if self._goes_on(node))
        return found

    @cached_property
    def results_may_come(self) -> bool:
        """Whether a thread that may serve the requests goes on, though too lightly to count as computing."""
        serving = (node for node in self.work.others if self.work.may_serve(node, self.work.oldest))
        return any(map(self._steps, self.work.engines)) or any(map(self._goes_on, serving))

    @cached_property
    def pollers(self) -> list[Node]:
        """The engines that keep sleeping and waking while requests wait, and are not known to rest there."""
        asleep = (node for node in self.work.engines if self.work.count and posture(node) is Posture.SLEEPS)
        return [node for node in asleep if not (node.thread.activity.rests_here or has_slept(node, SAMPLING_LAG))]

    def moves(self, engine: Node) -> bool:
        return self.work.quiet(engine) < self._stall or self._steps(engine)

    def _steps(self, engine: Node) -> bool:
        pace = engine.process.pace
        return bool(pace and (pace.goes_on or pace.since_work < self._stall))

    def _goes_on(self, node: Node) -> bool:
        end, state = far_end(self._job, node)
        if state is Posture.SLEEPS:
            return bool(end.stack.users) and not (is_stream(node) or end.thread.activity.rests_here)
        # One that has only just come to its wait may be one more request that joins the queue.
        moved, here_for = self.work.dated(end, end.last_progress), end.thread.activity.here_for
        moves_in_place = moved is not None and moved < min(self._stall, math.inf if here_for is None else here_for)
        return state is Posture.WORKS or (state > Posture.LISTENS and moves_in_place)

    def _device_works(self, pid: int) -> bool:
        """A device that was not seen idle may work, if it is busy now or a thread may be waiting for it."""
        main, process = self._job.main(pid), self._job.processes[pid]
        if not main or self._job.has_idle_device(pid):
            return False
        python = (node for node in self._job.living[pid] if node.stack.has_python and not node.in_background)
        is_awaited = "accelerator" in process.devices and any(n.wait.kind in ("futex", "running") for n in python)
        return bool(process.gpu.busy or is_awaited) and not Evidence(self.work.inquiry, main).missing_peer
