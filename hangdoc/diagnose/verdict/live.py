"""What is live beside a wait (it runs, has a timer or listens to the outside), and what rests by design."""

from collections.abc import Iterable, Iterator
from itertools import chain

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Dependencies, Origin, Source
from hangdoc.diagnose.verdict.reach_rules import is_a_librarys
from hangdoc.diagnose.verdict.signals import hears
from hangdoc.diagnose.verdict.wakers import Waits
from hangdoc.model.snapshot import SCRIPT

FOR_WORK = ("framework", "collective", "task", "test", "exiting")
"""Whoever waits for a thread with one of these roles waits for work."""


def is_live(node: Node) -> bool:
    wait = node.wait
    listens = wait.outside or any(channel.outside or channel.kind == "timer" for channel in wait.channels)
    return (
        wait.kind in ("running", "unknown", "disk", "open", "signal") or (wait.timed and wait.kind != "gil") or listens
    )


def unlisted_threads(job: Job, pids: Iterable[int]) -> list[Node]:
    """Return the threads of these processes and their descendants, apart from launchers and what is listed."""
    tree = dict.fromkeys(each for pid in pids for each in job.tree(pid) if each in job.processes)
    own = (pid for pid in tree if not (job.is_launcher(pid) or any(map(job.is_helper, job.lineage(pid)))))
    return [node for pid in own for node in job.living[pid] if not node.in_background]


def users_beside(job: Job, dependencies: Dependencies) -> Iterator[tuple[Node, str]]:
    """Yield each live thread and handler of the user's, with words for it, although none was seen to reach the wait."""
    mains = [node for node in dependencies.nodes if node.is_main]
    within = frozenset[str]().union(*(main.stack.packages_and_callers for main in mains))
    for node in unlisted_threads(job, dict.fromkeys(node.pid for node in dependencies.nodes)):
        reach = node.thread.reach
        only_python = reach and not (reach.native or reach.users_code or reach.partial) and is_a_librarys(node, within)
        if is_live(node) and node not in dependencies.vertices and not only_python:
            yield node, "is still live"
    for main in (main for main in mains if not main.in_background):
        for handler in main.process.handlers or ():
            if hears(main, handler.signal) and (not handler.reach or handler.reach.users_code):
                yield main, f"has a handler for SIG{handler.signal}"


def parked_main(waits: Waits, awaited: list[Node]) -> Node | None:
    """Return the main thread, among these, whose event, signal or future no work will complete."""
    if any(node.works_for or node.awaits_workers or not node.roles.isdisjoint(FOR_WORK) for node in awaited):
        return None
    for main in (node for node in awaited if node.is_main and node.thread.sought and not node.in_background):
        pace, outermost = main.process.pace, main.stack.outermost
        if not (outermost and outermost.function in SCRIPT) or (pace and pace.in_loop):
            continue
        if _tends_workers(waits.job, main):
            return main
        if not _parks(waits.job, main) or waits.rules.worlds[main.pid].waiting:
            continue
        # A service's threads look at its event between two pauses. Any other that can reach it may be meant to set it.
        others = (node for node in waits.job.living[main.pid] if not node.in_background)
        setters = (node for node in others if node.thread.reach and main.pid in node.thread.reach.threads)
        if all("event-wait" in node.roles and node.wait.timed for node in setters):
            return main
    return None


def _parks(job: Job, main: Node) -> bool:
    if "event-loop" in main.roles:
        tasks = [task for task in job.tasks if job.loop_of(task) is main]
        listens = any(channel.peers != (main.pid,) for channel in main.wait.channels)
        has_lost_its_task = not tasks and any(text.endswith(":run_until_complete") for text in main.stack.labels)
        return main.process.tasks is not None and not (listens or has_lost_its_task) and all(map(_task_parks, tasks))
    if "awaits-future" in main.roles:  # Beside a pool, it is the result of some task.
        python = (node for node in job.living[main.pid] if node.stack.has_python)
        return not any("task" in node.roles or node.only_passes_on for node in python)
    return main.wait.kind == "signal" or ("event-wait" in main.roles and "awaits-result" not in main.roles)


def _tends_workers(job: Job, main: Node) -> bool:
    """Return whether it polls in a library whose workers serve. Those are judged by their work in hand."""
    workers = filter(None, map(job.main, job.children.get(main.pid, ())))
    serving = (each for each in workers if each.process.listens or "by-design" in each.roles)
    return main.wait.timed and any(main.stack.library in each.stack.packages_and_callers for each in serving)


def _task_parks(node: Node) -> bool:
    awaits_bare_future = node.task and node.task.waits == "future" and node.stack.site in node.stack.users[:1]
    return bool(awaits_bare_future) or "event-wait" in node.roles


def resting(
    job: Job, dependencies: Dependencies, known: list[Node], writers: list[Node], quiet: float
) -> Origin | None:
    """Return the stop, the sleep or the wait by design that makes the job idle, or None if there is none.

    `known` are the threads that it is known to wait for, and `writers` those whose output they read.
    """
    found = dependencies.by_source
    if Source.STOPPED in found:
        return found[Source.STOPPED][0]
    awaited = [
        Origin(source, why, node)
        for node in (*known, *(writer for writer in writers if writer.process.pace))
        if node in dependencies.vertices and not job.is_service(node.pid)
        for source, why in dependencies.vertices[node].sources
        if source in (Source.DESIGN, Source.SLEEP)
    ]
    if own := next((origin for origin in awaited if origin.node and origin.node.is_main), None):
        return own
    # A thread that it may not be waiting for, and that keeps waking, is a heartbeat.
    sleepers = (origin for source in (Source.SLEEP, Source.NAP) for origin in found.get(source, ()))
    asleep = [o for o in sleepers if o.node and has_slept(o.node, quiet) and not job.is_service(o.node.pid)]
    if Source.OUTSIDE in found or Source.RUNNING in found:
        # A cluster's own threads always listen to the outside.
        return next((origin for origin in asleep if origin.node and origin.node.works_for), None)
    serving = found.get(Source.DESIGN, [])
    # Whoever waits for ranks or for a library's tasks, or runs a test, does not wait for another thread's clients.
    if any(node.works_for or node.roles & {"collective", "test"} for node in known):
        serving = [origin for origin in serving if not origin.node or origin.node.is_main]
    return next(chain(awaited, serving, asleep), None)


def has_slept(node: Node, quiet: float) -> bool:
    ran = node.thread.activity.ran
    return ran is None or ran >= quiet
