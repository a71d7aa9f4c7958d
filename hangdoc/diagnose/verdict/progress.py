"""Progress that a thread's own wakers do not show: what it may be polling for, and whether its step is overdue."""

from collections.abc import Iterable
from typing import NamedTuple

from hangdoc.diagnose.threads.ages import youngest
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.wakers import Waits

MOVING_DATA = ("read", "write", "poll", "disk")


class Overdue(NamedTuple):
    node: Node
    quiet_for: float
    """Seconds for which nothing but the polling has gone on."""
    how: str


def polls(waits: Waits, node: Node) -> bool:
    """Return whether a thread keeps looking at something. In an exit on an OOM, timers count for nothing."""
    wait = node.wait
    looks_again = wait.timed and wait.kind in ("lock", "futex", "semaphore", "sleep") and wait.holder is None
    has_purpose = not node.in_background and "futile-timeout" not in node.roles and node.stack.has_python
    return node.pid not in waits.rules.exiting and (node.thread.activity.spinning or (looks_again and has_purpose))


def last_seen_by(waits: Waits, pollers: Iterable[Node]) -> float | None:
    """Return the seconds since any thread beside these made progress, since they may be looking at any."""
    return youngest(waits.graph.dependencies(group).last_progress for group in set(map(waits.rules.everyone, pollers)))


def overdue_step(waits: Waits, pid: int, awaited: Iterable[Node]) -> Overdue | None:
    """Return the overdue step of one of the threads that this process waits for, if it only polls or spins."""
    job = waits.job
    for node in awaited:
        pace, activity = node.process.pace, node.thread.activity
        if not (node.is_main and pace and pace.is_overdue(job.snapshot.stall)) or node.in_background:
            continue
        if activity.spinning:
            quiet_for, how = pace.since_work, "waits for its device" if activity.in_driver else "spins"
        elif pace.polling_for is not None and (node.wait.timed or node.wait.kind in ("sleep", "running")):
            quiet_for, how = pace.polling_for, "polls or retries"
        else:
            continue
        # It may be polling for the work of a child or of another rank.
        roots = {pid, node.pid, *(rank.pid for each in (pid, node.pid) for rank in waits.rules.worlds[each].ranks)}
        beside = (other for root in roots for each in job.tree(root) for other in job.living.get(each, ()))
        ages = (quiet_for, job.snapshot.since_progress_mark, *(_last_work(job, other) for other in beside))
        return Overdue(node, youngest(ages) or 0, how)
    return None


def _last_work(job: Job, node: Node) -> float | None:
    """Return the seconds since a thread computed or moved data. A heartbeat's messages are neither."""
    activity, wait, pace = node.thread.activity, node.wait, node.process.pace
    if node.serves_only or node.relays_for or activity.spinning:
        return None
    waits_for_data = wait.kind in MOVING_DATA and not any(each.kind == "listener" for each in wait.channels)
    answers_keep_alives = bool(wait.processes) and wait.processes <= job.with_keep_alives
    reads_a_log = job.is_launcher(node.pid) or any(channel.output for channel in wait.channels)
    moves_data = waits_for_data and not (node.in_background or answers_keep_alives or reads_a_log)
    stepped = pace.since_work if pace and pace.in_loop and node.is_main else None
    return youngest((activity.computed, activity.moved if moves_data else None, stepped))
