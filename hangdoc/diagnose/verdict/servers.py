"""The work that a server has in hand, and the thread that keeps it waiting. docs/servers.md explains the rules."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from hangdoc.diagnose.matching.match_scope import RECENT_MARGIN
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.evidence import Evidence, Inquiry
from hangdoc.diagnose.verdict.live import has_slept
from hangdoc.diagnose.verdict.postures import Posture, far_end, posture
from hangdoc.diagnose.verdict.progress import youngest
from hangdoc.diagnose.verdict.wakers import SAMPLING_LAG
from hangdoc.model.snapshot import Clients

DEATHS = ("death", "thread-exception", "task-exception")


class Held(NamedTuple):
    """A thread or a task that is held up, with the far end of its wait."""

    node: Node
    end: Node
    posture: Posture
    quiet: float


class Jam(NamedTuple):
    thread: Node
    """The handler, or the engine's thread, that is nearest to the cause."""
    end: Node
    polls: bool
    quiet: float
    others_go_on: bool
    stops_its_process: bool
    is_replaced: bool
    """Whether a supervisor will replace its process, while other workers serve."""


class WorkInHand:
    def __init__(self, inquiry: Inquiry, rested: float = 0.0) -> None:
        """`rested` is for how long the whole job has been idle, and so its tasks unchanged."""
        self._inquiry, self.job, self._rested = inquiry, inquiry.job, rested
        self._stall = self.job.snapshot.stall
        self.requests = [node for node in (*self.job.nodes, *self.job.tasks) if _is_handler(node)]
        """The handlers that have begun, those of streams among them."""
        self._clients = {pid: each.clients for pid, each in self.job.processes.items() if each.clients}
        self.fronts = {*self._clients, *(node.pid for node in self.requests)}
        """The processes that take requests."""

    # How much there is

    @cached_property
    def count(self) -> int:
        """How many requests wait for their answer. A stream has had one."""
        due = [node for node in self.requests if not _is_stream(node)]
        begun = max(sum(node.task.alike for node in due if node.task), sum(not node.task for node in due))
        clients = self._clients.values()
        # A WebSocket on which the client spoke last looks unanswered.
        unanswered = sum(each.unanswered for each in clients) if len(due) == len(self.requests) else 0
        return max(begun, unanswered) + max((each.queued for each in clients), default=0)

    @cached_property
    def oldest(self) -> float:
        """Seconds for which the oldest of them is known to have waited."""
        ages = [self._quiet(node) for node in self.requests if not _is_stream(node)]
        return max([*ages, *(each.oldest for each in self._clients.values())], default=0.0) if self.count else 0.0

    @cached_property
    def overdue(self) -> bool:
        """Whether anything has been in hand for `--stall`, if only a stream."""
        return 0 < self._stall <= max([self.oldest, *map(self._quiet, self.requests)])

    @cached_property
    def suspect_for(self) -> float:
        """Seconds since the latest sign that a request may be stuck, for which the tasks are worth reading."""
        ages = [each.oldest for each in self._clients.values()] + [each.quiet for each in self._held_beside]
        return min((age for age in ages if age >= self._stall / 2), default=0.0) if self._clients else 0.0

    @cached_property
    def ripe_in(self) -> float:
        """Seconds until the request that has waited longest will have waited for `--stall`."""
        return self._stall - self.oldest if self.oldest >= SAMPLING_LAG else math.inf

    # Who works

    @cached_property
    def computing(self) -> list[Node]:
        own = (node for node in self.job.nodes if not (node.in_background or "awaits-message" in node.roles))
        return [n for n in own if self._is_recent(n.thread.activity.computed) and not n.thread.activity.spinning]

    @cached_property
    def _working(self) -> set[int]:
        """The processes in which requests are being served. Health checks are too light and too quick to show."""
        found = {node.pid for node in self.computing}
        found.update(pid for pid, each in self._clients.items() if self._is_recent(each.served))
        found.update(pid for pid in self.job.processes if self._device_works(pid))
        for node in (*self.requests, *self._on_errands):
            end, state = far_end(self.job, node)
            activity = end.thread.activity
            # One that has only just come to its wait may be one more request that joins the queue.
            goes_on = self._is_recent(end.last_progress) and (activity.here_for or math.inf) > (end.last_progress or 0)
            sleeps = state is Posture.SLEEPS and bool(end.stack.users) and not _is_stream(node)
            if state is Posture.WORKS or sleeps or (goes_on and activity.here_for != 0 and state > Posture.LISTENS):
                found.add(node.pid)
        return found

    def _device_works(self, pid: int) -> bool:
        main = self.job.main(pid)
        if not main or not ("accelerator" in main.process.devices or main.process.gpu.busy):
            return False
        return not (self.job.has_idle_device(pid) or Evidence(self._inquiry, main).missing_peer)

    @cached_property
    def _on_errands(self) -> list[Node]:
        """The threads in which a pool runs the user's code beside an event loop, as for a handler."""
        return [node for pid in self.fronts for node in self.job.living[pid] if _is_on_errand(node)]

    # Who is held up

    @cached_property
    def jam(self) -> Jam | None:
        """What has kept work in hand from going on for `--stall`, if anything has."""
        if not self.overdue or self._is_recent(self.job.snapshot.since_progress_mark):
            return None
        found = [each for each in (*self._held_handlers, *self._held_engines()) if each.quiet >= self._stall]
        if self._working:
            # Whoever waits for others may be next in line, and a thread that is no handler may have no part in it.
            found = [
                each for each in found if each.posture >= Posture.AWAITS_OUTSIDE and self._surely_serves(each.node)
            ]
        if not found:
            return None
        held = max(found, key=self._nearness_to_cause)
        node, is_handler = held.node, _is_handler(held.node)
        stops_process = node.is_main or (is_handler and self._is_full(node.pid))
        others_go_on = bool(self._working) or (node.pid in self.fronts and not stops_process and self._has_room(node))
        is_replaced = node.pid not in self._working and self._is_replaced(node.pid, found)
        others_go_on = others_go_on and not is_replaced
        polls = held.posture is Posture.SLEEPS
        return Jam(node, held.end, polls, held.quiet, others_go_on, stops_process or is_replaced, is_replaced)

    @cached_property
    def _held_handlers(self) -> list[Held]:
        return [each for each in map(self._held, self.requests) if self._holds_up_its_request(each)]

    def _holds_up_its_request(self, held: Held) -> bool:
        node, clients = held.node, self._clients.get(held.node.pid, Clients())
        if node.task and (node.wait.timed or held.end.wait.timed):
            return False
        is_answered = "call" not in node.roles and 0 < clients.connections == clients.answered
        if _is_stream(node) or is_answered:
            return held.posture is Posture.LOST
        if held.posture is Posture.LISTENS and not held.end.wait.timed:
            # A long poll is no call, borrows nothing, and leaves the server a thread for the news that it awaits.
            is_owed = held.end.thread.borrows or ("call" in node.roles and bool(node.stack.users))
            return is_owed or node.is_main or self._is_full(node.pid) or bool(self._bereaved(held.quiet))
        return held.posture > Posture.LISTENS

    @cached_property
    def _held_beside(self) -> list[Held]:
        """The other Python threads that wait somewhere else than where they are known to rest."""
        others = (node for node in self.job.nodes if node.stack.has_python and node.thread.tid and self.fronts)
        held = (self._held(node) for node in others if not _is_handler(node))
        return [each for each in held if self._is_away_from_rest(each)]

    def _is_away_from_rest(self, held: Held) -> bool:
        node, rests_here = held.node, held.node.thread.activity.rests_here
        if held.posture is Posture.LOST or rests_here:
            return held.posture is Posture.LOST
        if held.posture is Posture.LISTENS and not held.end.wait.timed:
            if _is_on_errand(node):
                return node.thread.borrows
            in_users_step = self._is_engine(node) and bool(node.stack.users and node.stack.callers)
            return rests_here is False or in_users_step or (node.is_main and node.pid in self._bereaved(held.quiet))
        return held.posture > Posture.LISTENS

    def _held_engines(self) -> Iterator[Held]:
        """Yield those of them that the requests may be waiting for. Beside a long poll any thread may be idle."""
        untimed = [node for node in self.requests if not (_is_stream(node) or node.wait.timed)]
        waited = max(map(self._quiet, untimed), default=0.0)
        waited = max(waited, self.oldest) if untimed else 0.0
        for each in self._held_beside:
            node, activity = each.node, each.node.thread.activity
            is_newer = not node.is_main and (activity.here_for or self.job.snapshot.observed) <= waited + SAMPLING_LAG
            is_awaited = waited >= self._stall and (self._is_engine(node) or is_newer)
            if each.posture is Posture.LOST or activity.rests_here is False or is_awaited:
                yield each
        # A loop that only sleeps may be a slow start or one long request, so others must have piled up behind it.
        if waited >= self._stall and self.count > 1 and not any(map(self._moves, self._engines)):
            yield from (Held(node, node, Posture.SLEEPS, self._quiet(node)) for node in self.pollers)

    @cached_property
    def pollers(self) -> list[Node]:
        """The engines that keep sleeping and waking while requests wait, and are not known to rest there."""
        asleep = (node for node in self._engines if self.count and posture(node) is Posture.SLEEPS)
        return [node for node in asleep if not (node.thread.activity.rests_here or has_slept(node, SAMPLING_LAG))]

    def _moves(self, engine: Node) -> bool:
        pace = engine.process.pace
        return self._is_recent(engine.last_progress) or bool(pace and (pace.goes_on or pace.since_work < self._stall))

    @cached_property
    def _engines(self) -> list[Node]:
        return [main for main in filter(None, map(self.job.main, self.job.processes)) if self._is_engine(main)]

    def _is_engine(self, node: Node) -> bool:
        """Return whether it is the main thread of a Python process beside or below those that take requests."""
        return node.is_main and node.stack.has_python and not node.in_background and node.pid not in self.above

    @cached_property
    def above(self) -> set[int]:
        """The processes that take requests, and their ancestors."""
        return {pid for front in self.fronts for pid in self.job.lineage(front)}

    def _surely_serves(self, node: Node) -> bool:
        return _is_handler(node) or (node.thread.activity.rests_here is False and bool(self.requests))

    def _bereaved(self, quiet: float) -> set[int | None]:
        """Return the processes that lost a thread, a task or a worker about when a wait of this length began."""
        deaths = (each for each in self.job.snapshot.history if each.kind in DEATHS and not each.other_program)
        recent = (each for each in deaths if (each.age or 0) <= quiet + self._stall + RECENT_MARGIN)
        return {each.parent or each.pid for each in recent if not self._supervises(each.parent or 0)}

    def _nearness_to_cause(self, held: Held) -> tuple[float, ...]:
        node = held.node
        return held.posture, bool(node.stack.users), not _is_handler(node), len(self.job.lineage(node.pid)), held.quiet

    # What can still be served

    def _is_full(self, pid: int) -> bool:
        """Return whether connections wait for one of a process's threads. One may merely have just arrived."""
        own, clients = [node for node in self.requests if node.pid == pid], self._clients.get(pid, Clients())
        return not any(node.task for node in own) and clients.queued + clients.unanswered > len(own) + 1

    def _has_room(self, node: Node) -> bool:
        """Return whether only one request waits, in a process that others keep reaching."""
        waiting = (each for each in self.requests if not _is_stream(each) and self._quiet(each) >= self._stall)
        has_traffic = any(self._is_recent(each.last_progress) for each in self.job.living[node.pid])
        return has_traffic and sum(each.task.alike if each.task else 1 for each in waiting) < 2

    def _is_replaced(self, pid: int, stuck: list[Held]) -> bool:
        parent = self.job.processes[pid].ppid
        lost = {each.node.pid for each in (*stuck, *(h for h in self._held_handlers if h.posture is Posture.LOST))}
        siblings = filter(None, map(self.job.main, self.job.children.get(parent, ())))
        serves = (each.pid not in lost and each.stack.has_python and not each.in_background for each in siblings)
        return self._supervises(parent) and any(serves)

    def _supervises(self, pid: int) -> bool:
        return any("supervisor" in node.roles for node in self.job.living.get(pid, ()))

    def _held(self, node: Node) -> Held:
        end, state = far_end(self.job, node)
        return Held(node, end, state, min(self._quiet(node), self._quiet(end)))

    def _quiet(self, node: Node) -> float:
        """Return the seconds for which a thread has made no progress, or not come round if its wait has a timeout."""
        if node.task:
            unchanged = node.task.unchanged_for
            return max(self._rested, unchanged + node.process.tasks_age * (unchanged >= self._stall))
        came_round = node.thread.activity.ran if node.wait.timed and node.wait.kind != "sleep" else None
        age = youngest((node.last_progress, came_round))
        return self.job.snapshot.observed if age is None else age

    def _is_recent(self, age: float | None) -> bool:
        return age is not None and age < self._stall


def _is_handler(node: Node) -> bool:
    return ("request" in node.roles or "call" in node.roles) and node.thread.tid is not None


def _is_stream(node: Node) -> bool:
    return "stream" in node.roles and "call" not in node.roles


def _is_on_errand(node: Node) -> bool:
    return not node.is_main and bool(node.stack.users) and ("task" in node.roles or bool(node.stack.callers))
