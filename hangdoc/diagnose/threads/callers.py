"""Find the callers whose waking is no progress: they poll a pool or a cluster, or their cluster has no workers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hangdoc.diagnose.threads.ages import SAMPLING_LAG, youngest
from hangdoc.libraries.hidden_waits import pool_of

if TYPE_CHECKING:
    from hangdoc.diagnose.threads.job import Job, Node

WAITS_OTHERWISE = ("futile-timeout", "collective", "rendezvous", "launcher", "by-design", "exiting")


def note_callers(job: "Job") -> None:
    """Give each of those threads its roles, and the tasks that it polls."""
    _note_pollers(job)
    _note_monitors(job)
    for node in job.nodes:
        if node.awaits_workers and (seconds := _without_workers_for(job, node)) is not None:
            node.roles, node.without_workers_for = node.roles | {"has-no-workers"}, seconds


def _note_pollers(job: "Job") -> None:
    """Mark the main threads that only poll while a process pool below them has tasks begun."""
    workers = [node for node in job.nodes if node.is_main and {"worker", "task"} <= node.roles]
    below: dict[int, list[Node]] = {}
    for worker in workers:
        for ancestor in job.lineage(worker.pid)[1:]:
            below.setdefault(ancestor, []).append(worker)
    for pid, own in below.items():
        if (main := job.main(pid)) and _only_polls(job, main) and not any(_may_work_unseen(job, each) for each in own):
            main.polls_tasks = tuple(each for each in own if not each.listed and not _may_wait_for(job, each, main))
            if main.polls_tasks and _talks_to_manager(job, main):
                main.roles |= {"messenger"}


def _note_monitors(job: "Job") -> None:
    """Mark the threads of a cluster's processes that run nothing of the user's, such as Ray Train's controller.

    They keep asking the workers how they are, so their messages are heartbeats.
    """
    with_users_tasks = {task.pid for task in job.tasks if task.stack.users}
    for pid, nodes in job.living.items():
        if job.is_daemon(pid) and pid not in with_users_tasks and not any(node.stack.users for node in nodes):
            for node in nodes:
                node.roles |= {"messenger"}


def _only_polls(job: "Job", main: "Node") -> bool:
    """Return whether a thread keeps waking to no purpose of its own, in a job that serves nobody."""
    activity, wait = main.thread.activity, main.wait
    if main.in_background or main.awaits_workers or not main.roles.isdisjoint(WAITS_OTHERWISE):
        return False
    if activity.ran is None or activity.ran >= job.snapshot.stall:
        return False
    chats = _talks_to_manager(job, main)
    progress = activity.computed if chats else main.last_progress
    if not _has_come_round(activity.ran, progress):
        return False
    others = (node for pid in job.tree(main.pid) for node in job.living[pid] if not node.in_background)
    serves = any(channel.kind == "listener" for node in others for channel in node.wait.channels)
    hears_outside = wait.outside or any(channel.outside for channel in wait.channels)
    return (chats or wait.timed or wait.kind in ("sleep", "running")) and not (serves or hears_outside)


def _talks_to_manager(job: "Job", main: "Node") -> bool:
    """Return whether a thread is in a call to a Manager of the job's, or may have been caught between two."""
    if main.wait.kind in ("running", "gil"):
        peers = (node for pid in job.children.get(main.pid, ()) for node in job.living[pid])
        return "asks-a-manager" in main.roles or any(node.is_main and "runtime" in node.roles for node in peers)
    return "asks-a-manager" in main.roles and bool(main.wait.processes)


def _may_work_unseen(job: "Job", worker: "Node") -> bool:
    """Return whether a worker may be doing work that is too short for a look to see.

    An idle one has been woken, or a task keeps waking from a timed wait. A task that sleeps is known to be at rest.
    """
    activity, wait = worker.thread.activity, worker.wait
    if worker.listed:
        return activity.moved is not None and activity.moved < job.snapshot.stall
    return wait.timed and wait.kind != "sleep" and _has_come_round(activity.ran, worker.last_progress)


def _has_come_round(ran: float | None, progress: float | None) -> bool:
    """Return whether a thread has woken since its last progress, given the age of each."""
    return ran is not None and (progress is None or ran + SAMPLING_LAG < progress)


def _may_wait_for(job: "Job", task: "Node", caller: "Node") -> bool:
    """Return whether a task may be waiting for its caller in turn, as one that takes records off a queue does."""
    threads = (node for node in job.living[task.pid] if not node.in_background)
    return any("asks-a-manager" in node.roles or caller.pid in node.wait.processes for node in threads)


def _without_workers_for(job: "Job", client: "Node") -> float | None:
    """Return the seconds for which a thread has waited since its cluster lost its last worker, if it has."""
    name, activity = client.awaits_workers, client.thread.activity
    left_ago = youngest(_departures(job, client))
    if left_ago is None or any(node.works_for == name for node in job.nodes):
        return None
    if {node.pid for node in job.nodes if node.relays_for == name} != {client.pid}:
        return None
    return youngest((left_ago, activity.moved, activity.computed))


def _departures(job: "Job", client: "Node") -> Iterator[float | None]:
    """Yield the seconds since each of its workers left. Of one that no look has shown, only a death is known."""
    yield from (age for package, age in client.process.departures if pool_of(package) == client.awaits_workers)
    for event in job.snapshot.history:
        if event.kind in ("death", "termination") and event.parent == client.pid and not event.other_program:
            yield event.age
