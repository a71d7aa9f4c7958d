"""Count the requests that a server has in hand, and find the threads that may be serving them."""

from collections import Counter
from functools import cached_property

from hangdoc.diagnose.threads.ages import SAMPLING_LAG, youngest
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.evidence import Inquiry
from hangdoc.diagnose.verdict.postures import Posture, far_end


class WorkInHand:
    def __init__(self, inquiry: Inquiry, rested: float = 0.0) -> None:
        """`rested` is for how long the whole job has been idle."""
        self.inquiry, self.job, self._rested = inquiry, inquiry.job, rested
        self.stall = self.job.snapshot.stall
        self.requests = [node for node in (*self.job.nodes, *self.job.tasks) if is_handler(node)]
        """The handlers that have begun, those of streams among them."""
        self.clients = {pid: each.clients for pid, each in self.job.processes.items() if each.clients}
        self._unanswered_for = max((each.oldest for each in self.clients.values()), default=0.0)
        self.front_ends = {*self.clients, *(node.pid for node in self.requests)}
        """The processes that take requests."""

    @cached_property
    def count(self) -> int:
        """How many requests wait for their answer. A stream has had one."""
        due = [node for node in self.requests if not is_stream(node)]
        begun = max(how_many(due, tasks=True), how_many(due, tasks=False))
        clients = self.clients.values()
        # A WebSocket on which the client spoke last looks unanswered.
        unanswered = sum(each.unanswered for each in clients) if len(due) == len(self.requests) else 0
        return max(begun, unanswered) + max((each.queued for each in clients), default=0)

    @cached_property
    def oldest(self) -> float:
        """Seconds for which the oldest of them is known to have waited."""
        ages = [self.quiet(node) for node in self.requests if not is_stream(node)]
        return max([*ages, self._unanswered_for]) if self.count else 0.0

    @cached_property
    def overdue(self) -> bool:
        """Whether anything has been in hand for `--stall`, if only a stream."""
        return 0 < self.stall <= max([self.oldest, *map(self.quiet, self.requests)])

    @cached_property
    def above(self) -> set[int]:
        """The processes that take requests, and their ancestors."""
        return {pid for front in self.front_ends for pid in self.job.lineage(front)}

    @cached_property
    def others(self) -> list[Node]:
        """The Python threads that are in no handler."""
        threads = (node for node in self.job.nodes if node.stack.has_python and node.thread.tid)
        return [node for node in threads if not is_handler(node)] if self.front_ends else []

    @cached_property
    def engines(self) -> list[Node]:
        return [main for main in filter(None, map(self.job.main, self.job.processes)) if self.is_engine(main)]

    def is_engine(self, node: Node) -> bool:
        """Return whether it is the main thread of a Python process beside or below those that take requests."""
        return node.is_main and node.stack.has_python and not node.in_background and node.pid not in self.above

    def may_serve(self, node: Node, waited: float) -> bool:
        """Return whether a request that has waited for so long may have brought this thread to where it is."""
        activity = node.thread.activity
        if activity.rests_here is not None:
            return not activity.rests_here
        here_for = self.job.snapshot.observed if activity.here_for is None else activity.here_for
        is_newer = not node.is_main and here_for <= waited + SAMPLING_LAG
        return waited >= self.stall and (self.is_engine(node) or is_newer)

    def quiet(self, node: Node) -> float:
        """Return the seconds for which a thread has made no progress, or not come round if its wait has a timeout."""
        if node.task:
            unchanged = node.task.unchanged_for
            # Where nothing can end the wait, it does not matter that the task may be younger than the job's rest.
            rested = self._rested if self._rested and far_end(self.job, node)[1] is Posture.LOST else 0.0
            return max(rested, unchanged + node.process.tasks_age * (unchanged >= self.stall))
        came_round = node.thread.activity.ran if node.wait.timed and node.wait.kind != "sleep" else None
        age = youngest((node.last_progress, came_round))
        return self.dated(node, self.job.snapshot.observed if age is None else age) or 0.0

    def dated(self, node: Node, age: float | None) -> float | None:
        """A look dates what it finds to its own moment. The scheduler knows better, as far as a socket bears it out."""
        return None if age is None else max(age, min(node.thread.activity.blocked_for or 0.0, self._unanswered_for))

    def is_recent(self, age: float | None) -> bool:
        return age is not None and age < self.stall


def is_handler(node: Node) -> bool:
    return ("request" in node.roles or "call" in node.roles) and node.thread.tid is not None


def is_stream(node: Node) -> bool:
    return "stream" in node.roles and "call" not in node.roles


def how_many(handlers: list[Node], tasks: bool) -> int:
    """Count the tasks among these, or the threads. Each middleware may start one more task for the same request."""
    kinds: Counter[str] = Counter()
    for node in handlers:
        if tasks and node.task:
            kinds[node.stack.labels[-1]] += node.task.alike
    return max(kinds.values(), default=0) if tasks else sum(not node.task for node in handlers)


def was_called(node: Node) -> bool:
    """Return whether a pool or a library has called the user's code that it is in."""
    return bool(node.stack.users) and ("task" in node.roles or bool(node.stack.callers))


def is_on_errand(node: Node) -> bool:
    return not node.is_main and was_called(node)
