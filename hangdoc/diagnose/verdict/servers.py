"""The work that a server has in hand, and the thread that keeps it waiting. docs/servers.md explains the rules."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from hangdoc.diagnose.matching.match_scope import RECENT_MARGIN
from hangdoc.diagnose.threads.ages import SAMPLING_LAG, youngest
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.evidence import Evidence, Inquiry
from hangdoc.diagnose.verdict.live import has_slept
from hangdoc.diagnose.verdict.postures import Posture, far_end, posture
from hangdoc.model.snapshot import Clients

LONGEST_GAP = 1.5
"""A server's looks are at most this many times `--stall` apart, so that a jam is reported within twice that."""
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
        """`rested` is for how long the whole job has been idle."""
        self._inquiry, self.job, self._rested = inquiry, inquiry.job, rested
        self._stall = self.job.snapshot.stall
        self.requests = [node for node in (*self.job.nodes, *self.job.tasks) if _is_handler(node)]
        """The handlers that have begun, those of streams among them."""
        self._clients = {pid: each.clients for pid, each in self.job.processes.items() if each.clients}
        self._unanswered_for = max((each.oldest for each in self._clients.values()), default=0.0)
        self.fronts = {*self._clients, *(node.pid for node in self.requests)}
        """The processes that take requests."""

    # How much there is

    @cached_property
    def count(self) -> int:
        """How many requests wait for their answer. A stream has had one."""
        due = [node for node in self.requests if not _is_stream(node)]
        begun = max(_how_many(due, tasks=True), _how_many(due, tasks=False))
        clients = self._clients.values()
        # A WebSocket on which the client spoke last looks unanswered.
        unanswered = sum(each.unanswered for each in clients) if len(due) == len(self.requests) else 0
        return max(begun, unanswered) + max((each.queued for each in clients), default=0)

    @cached_property
    def oldest(self) -> float:
        """Seconds for which the oldest of them is known to have waited."""
        ages = [self._quiet(node) for node in self.requests if not _is_stream(node)]
        return max([*ages, self._unanswered_for]) if self.count else 0.0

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
        """Seconds until another look is worth its cost, as when a request will have waited for `--stall`."""
        if not self.count:
            may_serve = not self.job.has_pace and any(each.listens for each in self.job.processes.values())
            return LONGEST_GAP * self._stall if may_serve else math.inf
        held = [each.quiet for each in (*self._held_handlers, *self._held_beside)]
        left = [self._stall - age for age in (self.oldest, *held) if SAMPLING_LAG <= age < self._stall]
        return min([*left, self._stall / 2 if held and self.overdue and not self.jam else LONGEST_GAP * self._stall])

    # Who works

    @cached_property
    def computing(self) -> list[Node]:
        own = (node for node in self.job.nodes if not (node.in_background or "awaits-message" in node.roles))
        recent = (node for node in own if self._is_recent(self._dated(node, node.thread.activity.computed)))
        return [node for node in recent if not node.thread.activity.spinning]

    @cached_property
    def _working(self) -> set[int]:
        """The processes in which requests are being served. Health checks are too light and too quick to show."""
        return self._answering | {node.pid for node in self.computing}

    @cached_property
    def _answering(self) -> set[int]:
        """Those of them that do more than compute, as a process does that only prepares requests for the queue."""
        found = {pid for pid, each in self._clients.items() if self._is_recent(each.served)}
        found.update(pid for pid in self.job.processes if self._device_works(pid))
        errands = (node for node in self._others if node.pid in self.fronts and _is_on_errand(node))
        found.update(node.pid for node in (*self.requests, *errands) if self._goes_on(node))
        return found

    def _goes_on(self, node: Node) -> bool:
        end, state = far_end(self.job, node)
        if state is Posture.SLEEPS:
            return bool(end.stack.users) and not (_is_stream(node) or end.thread.activity.rests_here)
        # One that has only just come to its wait may be one more request that joins the queue.
        moved, here_for = self._dated(end, end.last_progress), end.thread.activity.here_for
        moves_in_place = moved is not None and moved < min(self._stall, math.inf if here_for is None else here_for)
        return state is Posture.WORKS or (state > Posture.LISTENS and moves_in_place)

    @cached_property
    def _results_may_come(self) -> bool:
        """Whether a thread that may serve the requests goes on, though too lightly to count as computing."""
        serving = (node for node in self._others if self._may_serve(node, self.oldest))
        return any(map(self._steps, self._engines)) or any(map(self._goes_on, serving))

    def _device_works(self, pid: int) -> bool:
        """A device that was not seen idle may work, if it is busy now or a thread may be waiting for it."""
        main, process = self.job.main(pid), self.job.processes[pid]
        if not main or self.job.has_idle_device(pid):
            return False
        python = (node for node in self.job.living[pid] if node.stack.has_python and not node.in_background)
        is_awaited = "accelerator" in process.devices and any(n.wait.kind in ("futex", "running") for n in python)
        return bool(process.gpu.busy or is_awaited) and not Evidence(self._inquiry, main).missing_peer

    @cached_property
    def _others(self) -> list[Node]:
        """The Python threads that are in no handler."""
        threads = (node for node in self.job.nodes if node.stack.has_python and node.thread.tid)
        return [node for node in threads if not _is_handler(node)] if self.fronts else []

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
        elif self._results_may_come:
            found = [each for each in found if each.posture not in (Posture.LISTENS, Posture.AWAITS_OTHERS)]
        if not found:
            return None
        held = max(found, key=self._nearness_to_cause)
        node, is_handler = held.node, _is_handler(held.node)
        stops_process = node.is_main or (is_handler and self._is_full(node.pid))
        others_go_on = bool(self._working) or (
            node.pid in self.fronts and not stops_process and self._has_room(node, found)
        )
        if node.pid not in self.fronts and self.count > 1 and self._working <= self.fronts - self._answering:
            others_go_on = False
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
        if held.posture is Posture.AWAITS_OTHERS:  # An engine that is still starting was asleep before any request.
            return not any(posture(engine) is Posture.SLEEPS for engine in self._engines)
        return held.posture > Posture.LISTENS

    @cached_property
    def _held_beside(self) -> list[Held]:
        """The other Python threads that wait somewhere else than where they are known to rest."""
        return list(filter(self._is_away_from_rest, map(self._held, self._others)))

    def _is_away_from_rest(self, held: Held) -> bool:
        node, rests_here = held.node, held.node.thread.activity.rests_here
        if held.posture is Posture.LOST or rests_here:
            return held.posture is Posture.LOST
        if held.posture is Posture.SPINS:  # So do many engines while they are idle.
            return rests_here is False or _is_on_errand(node)
        if held.posture is Posture.LISTENS and not held.end.wait.timed:
            if _is_on_errand(node) and node.pid in self.fronts:
                return node.thread.borrows
            in_users_step = node.pid not in self.above and bool(node.stack.users and node.stack.callers)
            return rests_here is False or in_users_step or (node.is_main and node.pid in self._bereaved(held.quiet))
        return held.posture > Posture.LISTENS

    def _held_engines(self) -> Iterator[Held]:
        """Yield those of them that the requests may be waiting for. Beside a long poll any thread may be idle."""
        untimed = [node for node in self.requests if not (_is_stream(node) or node.wait.timed)]
        waited = self.oldest if untimed else 0.0
        for each in self._held_beside:
            # In a framework that has no roles, the user's code that it has called stands in for the handler.
            is_handler = not self.requests and _was_called(each.node)
            if each.posture is Posture.LOST or self._may_serve(each.node, self.oldest if is_handler else waited):
                yield each
        if waited >= self._stall and self.count > 1 and not any(map(self._moves, self._engines)):
            # A loop that only sleeps may be a slow start or one long request. One that is stuck takes more in.
            for node in self.pollers:
                read, quiet = node.thread.activity.read, self._quiet(node)
                if read is not None and read < quiet:
                    yield Held(node, node, Posture.SLEEPS, quiet)

    def _may_serve(self, node: Node, waited: float) -> bool:
        """Return whether a request that has waited for so long may have brought this thread to where it is."""
        activity = node.thread.activity
        if activity.rests_here is not None:
            return not activity.rests_here
        here_for = self.job.snapshot.observed if activity.here_for is None else activity.here_for
        is_newer = not node.is_main and here_for <= waited + SAMPLING_LAG
        return waited >= self._stall and (self._is_engine(node) or is_newer)

    @cached_property
    def pollers(self) -> list[Node]:
        """The engines that keep sleeping and waking while requests wait, and are not known to rest there."""
        asleep = (node for node in self._engines if self.count and posture(node) is Posture.SLEEPS)
        return [node for node in asleep if not (node.thread.activity.rests_here or has_slept(node, SAMPLING_LAG))]

    def _moves(self, engine: Node) -> bool:
        return self._quiet(engine) < self._stall or self._steps(engine)

    def _steps(self, engine: Node) -> bool:
        pace = engine.process.pace
        return bool(pace and (pace.goes_on or pace.since_work < self._stall))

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
        recent = (each for each in deaths if abs((each.age or 0) - quiet) <= self._stall + RECENT_MARGIN)
        return {each.parent or each.pid for each in recent if not self._supervises(each.parent or 0)}

    def _nearness_to_cause(self, held: Held) -> tuple[float, ...]:
        node = held.node
        return held.posture, bool(node.stack.users), not _is_handler(node), len(self.job.lineage(node.pid)), held.quiet

    # What can still be served

    def _is_full(self, pid: int) -> bool:
        """Return whether connections wait for one of a process's threads. One may merely have just arrived."""
        own, clients = [node for node in self.requests if node.pid == pid], self._clients.get(pid, Clients())
        return not any(node.task for node in own) and clients.queued + clients.unanswered > len(own) + 1

    def _has_room(self, node: Node, stuck: list[Held]) -> bool:
        """Return whether only one request waits, in a process that others keep reaching."""
        waiting = [each for each in self.requests if not _is_stream(each) and self._quiet(each) >= self._stall]
        count = _how_many(waiting, tasks=True) + _how_many(waiting, tasks=False) if self.requests else len(stuck)
        moves = (each.last_progress for each in self.job.living[node.pid])
        has_traffic = any(map(self._is_recent, (self.job.snapshot.since_connection, *moves)))
        return has_traffic and count < 2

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
            # Where nothing can end the wait, it does not matter that the task may be younger than the job's rest.
            rested = self._rested if self._rested and far_end(self.job, node)[1] is Posture.LOST else 0.0
            return max(rested, unchanged + node.process.tasks_age * (unchanged >= self._stall))
        came_round = node.thread.activity.ran if node.wait.timed and node.wait.kind != "sleep" else None
        age = youngest((node.last_progress, came_round))
        return self._dated(node, self.job.snapshot.observed if age is None else age) or 0.0

    def _dated(self, node: Node, age: float | None) -> float | None:
        """A look dates what it finds to its own moment. The scheduler knows better, as far as a socket bears it out."""
        return None if age is None else max(age, min(node.thread.activity.blocked_for or 0.0, self._unanswered_for))

    def _is_recent(self, age: float | None) -> bool:
        return age is not None and age < self._stall


def _is_handler(node: Node) -> bool:
    return ("request" in node.roles or "call" in node.roles) and node.thread.tid is not None


def _is_stream(node: Node) -> bool:
    return "stream" in node.roles and "call" not in node.roles


def _how_many(handlers: list[Node], tasks: bool) -> int:
    """Count the tasks among these, or the threads. Each middleware may start one more task for the same request."""
    kinds: Counter[str] = Counter()
    for node in handlers:
        if tasks and node.task:
            kinds[node.stack.labels[-1]] += node.task.alike
    return max(kinds.values(), default=0) if tasks else sum(not node.task for node in handlers)


def _was_called(node: Node) -> bool:
    """Return whether a pool or a library has called the user's code that it is in."""
    return bool(node.stack.users) and ("task" in node.roles or bool(node.stack.callers))


def _is_on_errand(node: Node) -> bool:
    return not node.is_main and _was_called(node)
