"""Find the thread that keeps a server's requests waiting, and what can still be served without it."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from hangdoc.diagnose.matching.match_scope import RECENT_MARGIN
from hangdoc.diagnose.threads.ages import SAMPLING_LAG
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.postures import Posture, far_end, posture
from hangdoc.diagnose.verdict.servers.activity import ServerActivity
from hangdoc.diagnose.verdict.servers.work import how_many, is_handler, is_on_errand, is_stream, was_called
from hangdoc.model.snapshot import Clients

LONGEST_GAP = 1.5
"""A server's looks are at most this many times `--stall` apart, so that a jam is reported within twice that."""
DEATHS = ("death", "thread-exception", "task-exception")
MAY_AWAIT_RESULTS = (Posture.LISTENS, Posture.AWAITS_OTHERS, Posture.SPINS)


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


class Holdups:
    """The threads and tasks of a server that are held up, and the jam that they amount to, if any."""

    def __init__(self, activity: ServerActivity) -> None:
        self._activity, self._work = activity, activity.work
        self._job, self._stall = activity.work.job, activity.work.stall

    @cached_property
    def jam(self) -> Jam | None:
        """What has kept work in hand from going on for `--stall`, if anything has."""
        if not self._work.overdue or self._work.is_recent(self._job.snapshot.since_progress_mark):
            return None
        found = [each for each in (*self._held_handlers, *self._held_engines()) if each.quiet >= self._stall]
        if self._activity.working:
            # Whoever waits for others may be next in line, and a thread that is no handler may have no part in it.
            found = [
                each for each in found if each.posture >= Posture.AWAITS_OUTSIDE and self._surely_serves(each.node)
            ]
        elif self._activity.results_may_come:
            found = [each for each in found if each.posture not in MAY_AWAIT_RESULTS]
        if not found:
            return None
        held = max(found, key=self._nearness_to_cause)
        node = held.node
        stops_process = node.is_main or (is_handler(node) and self._is_full(node.pid))
        is_replaced = node.pid not in self._activity.working and self._is_replaced(node.pid, found)
        others_go_on = not is_replaced and self._others_go_on(node, stops_process, found)
        polls = held.posture is Posture.SLEEPS
        return Jam(node, held.end, polls, held.quiet, others_go_on, stops_process or is_replaced, is_replaced)

    @cached_property
    def suspect_for(self) -> float:
        """Seconds since the latest sign that a request may be stuck, for which the tasks are worth reading."""
        ages = [each.oldest for each in self._work.clients.values()] + [each.quiet for each in self._held_beside]
        return min((age for age in ages if age >= self._stall / 2), default=0.0) if self._work.clients else 0.0

    @cached_property
    def ripe_in(self) -> float:
        """Seconds until another look is worth its cost, as when a request will have waited for `--stall`."""
        if not self._work.count:
            may_serve = not self._job.has_pace and any(each.listens for each in self._job.processes.values())
            return LONGEST_GAP * self._stall if may_serve else math.inf
        held = [each.quiet for each in (*self._held_handlers, *self._held_beside)]
        left = [self._stall - age for age in (self._work.oldest, *held) if SAMPLING_LAG <= age < self._stall]
        may_soon_jam = held and self._work.overdue and not self.jam
        return min([*left, self._stall / 2 if may_soon_jam else LONGEST_GAP * self._stall])

    @cached_property
    def _held_handlers(self) -> list[Held]:
        return [each for each in map(self._held, self._work.requests) if self._holds_up_its_request(each)]

    def _holds_up_its_request(self, held: Held) -> bool:
        node, clients = held.node, self._work.clients.get(held.node.pid, Clients())
        if node.task and (node.wait.timed or held.end.wait.timed):
            return False
        is_answered = "call" not in node.roles and 0 < clients.connections == clients.answered
        if is_stream(node) or is_answered:
            return held.posture is Posture.LOST
        if held.posture is Posture.LISTENS and not held.end.wait.timed:
            # A long poll is no call, borrows nothing, and leaves the server a thread for the news that it awaits.
            is_owed = held.end.thread.borrows or ("call" in node.roles and bool(node.stack.users))
            return is_owed or node.is_main or self._is_full(node.pid) or bool(self._bereaved(held.quiet))
        if held.posture is Posture.AWAITS_OTHERS:  # An engine that is still starting was asleep before any request.
            return not any(posture(engine) is Posture.SLEEPS for engine in self._work.engines)
        return held.posture > Posture.LISTENS

    @cached_property
    def _held_beside(self) -> list[Held]:
        """The other Python threads that wait somewhere else than where they are known to rest."""
        return list(filter(self._is_away_from_rest, map(self._held, self._work.others)))

    def _is_away_from_rest(self, held: Held) -> bool:
        node, rests_here = held.node, held.node.thread.activity.rests_here
        if held.posture is Posture.LOST or rests_here:
            return held.posture is Posture.LOST
        if held.posture is Posture.SPINS:  # So do many engines while they are idle.
            return rests_here is False or is_on_errand(node)
        if held.posture is Posture.LISTENS and not held.end.wait.timed:
            if is_on_errand(node) and node.pid in self._work.front_ends:
                return node.thread.borrows
            in_users_step = node.pid not in self._work.above and bool(node.stack.users and node.stack.callers)
            return rests_here is False or in_users_step or (node.is_main and node.pid in self._bereaved(held.quiet))
        return held.posture > Posture.LISTENS

    def _held_engines(self) -> Iterator[Held]:
        """Yield those of them that the requests may be waiting for. Beside a long poll any thread may be idle."""
        untimed = [node for node in self._work.requests if not (is_stream(node) or node.wait.timed)]
        waited = self._work.oldest if untimed else 0.0
        for each in self._held_beside:
            # In a framework that has no roles, the user's code that it has called stands in for the handler.
            stands_in = not self._work.requests and was_called(each.node)
            if each.posture is Posture.LOST or self._work.may_serve(
                each.node, self._work.oldest if stands_in else waited
            ):
                yield each
        if waited >= self._stall and self._work.count > 1 and not any(map(self._activity.moves, self._work.engines)):
            # A loop that only sleeps may be a slow start or one long request. One that is stuck takes more in.
            for node in self._activity.pollers:
                read, quiet = node.thread.activity.read, self._work.quiet(node)
                if read is not None and read < quiet:
                    yield Held(node, node, Posture.SLEEPS, quiet)

    def _surely_serves(self, node: Node) -> bool:
        return is_handler(node) or (node.thread.activity.rests_here is False and bool(self._work.requests))

    def _bereaved(self, quiet: float) -> set[int | None]:
        """Return the processes that lost a thread, a task or a worker about when a wait of this length began."""
        deaths = (each for each in self._job.snapshot.history if each.kind in DEATHS and not each.other_program)
        recent = (each for each in deaths if abs((each.age or 0) - quiet) <= self._stall + RECENT_MARGIN)
        return {each.parent or each.pid for each in recent if not self._supervises(each.parent or 0)}

    def _nearness_to_cause(self, held: Held) -> tuple[float, ...]:
        node = held.node
        return held.posture, bool(node.stack.users), not is_handler(node), len(self._job.lineage(node.pid)), held.quiet

    def _held(self, node: Node) -> Held:
        end, state = far_end(self._job, node)
        return Held(node, end, state, min(self._work.quiet(node), self._work.quiet(end)))

    # What can still be served

    def _others_go_on(self, node: Node, stops_process: bool, stuck: list[Held]) -> bool:
        """Return whether other requests are served while this thread is stuck."""
        working, front_ends = self._activity.working, self._work.front_ends
        if node.pid in front_ends:
            return bool(working) or (not stops_process and self._has_room(node, stuck))
        only_queue_up = self._work.count > 1 and working <= front_ends - self._activity.answering
        return bool(working) and not only_queue_up

    def _is_full(self, pid: int) -> bool:
        """Return whether connections wait for one of a process's threads. One may merely have just arrived."""
        own, clients = [node for node in self._work.requests if node.pid == pid], self._work.clients.get(pid, Clients())
        return not any(node.task for node in own) and clients.queued + clients.unanswered > len(own) + 1

    def _has_room(self, node: Node, stuck: list[Held]) -> bool:
        """Return whether only one request waits, in a process that others keep reaching."""
        waiting = [
            each for each in self._work.requests if not is_stream(each) and self._work.quiet(each) >= self._stall
        ]
        count = how_many(waiting, tasks=True) + how_many(waiting, tasks=False) if self._work.requests else len(stuck)
        moves = (each.last_progress for each in self._job.living[node.pid])
        has_traffic = any(map(self._work.is_recent, (self._job.snapshot.since_connection, *moves)))
        return has_traffic and count < 2

    def _is_replaced(self, pid: int, stuck: list[Held]) -> bool:
        parent = self._job.processes[pid].ppid
        lost = {each.node.pid for each in (*stuck, *(h for h in self._held_handlers if h.posture is Posture.LOST))}
        siblings = filter(None, map(self._job.main, self._job.children.get(parent, ())))
        serves = (each.pid not in lost and each.stack.has_python and not each.in_background for each in siblings)
        return self._supervises(parent) and any(serves)

    def _supervises(self, pid: int) -> bool:
        return any("supervisor" in node.roles for node in self._job.living.get(pid, ()))
