"""Choose the threads and the past events that could explain a verdict."""

from itertools import islice

from hangdoc.diagnose.matching.matcher import MatchScope
from hangdoc.diagnose.threads import ranks
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Dependencies, Vertex
from hangdoc.diagnose.verdict.rings import find_ring
from hangdoc.diagnose.verdict.wakers import Waits

MOST_LATE = 16
RECENT_MARGIN = 15.0
"""Seconds added to the stall's length and `--stall` to give the age up to which a past event counts as recent."""


def match_scope_of(waits: Waits, start: Vertex, ring: list[Node], quiet: float) -> MatchScope:
    job, dependencies = waits.job, waits.graph.dependencies(start)
    awaited = waits.graph.awaited_with_writers(job, start)
    if any(node.roles & {"awaits-result", "event-loop"} for node in awaited):
        awaited += [node for node in dependencies.nodes if "task" in node.roles and not node.in_background]
    loops = set(awaited)
    tasks = [task for task in job.tasks if task.stack.users and job.loop_of(task) in loops]
    # A task that others await says more about a hang than they do.
    awaited += sorted(tasks, key=lambda task: (not task.wait.holder_gone, task.wait.kind != "lock"))
    pids = {node.pid for node in dependencies.nodes} | {start.pid}
    world = world_of(waits, start, dependencies)
    late: list[Node] = []
    if world.waiting:
        pids |= {process.pid for process in world.members}
        late = _late_ranks(waits, world)
        awaited += late
    # Of the threads that nothing waits for, only vanished ones, main ones and those in a collective can explain a hang.
    beside = [
        node
        for node in job.nodes
        if node.pid in pids and (node.thread.tid is None or node.is_main or "collective" in node.roles)
    ]
    needers = (node for node in job.nodes if node.wait.kind == "gil" and node.pid in pids)
    beside += [node for node in needers if _is_kept_from_serving(job, node)]
    if not ring:
        # A ring that something may yet break is still the reason for a stall.
        ring = find_ring(job, waits.graph, start, [*dependencies.nodes, *tasks])
    return MatchScope(
        nodes=list(
            dict.fromkeys([*awaited, *dependencies.nodes, *beside, *_threads_of_exiting_processes(waits, awaited)])
        ),
        awaited={node for node in awaited if not node.polls_tasks},  # How a caller polls explains nothing.
        ring=ring,
        events=[
            event
            for event in job.snapshot.history
            if event.pid in pids
            or (event.kind in ("death", "termination") and event.parent in pids)
            or event.kind in ("printed-error", "dropped-item")  # Any of the job's processes may have printed it.
        ],
        recent=quiet + job.snapshot.stall + RECENT_MARGIN,
        ranks=ranks.summary(world),
        late_ranks={node.pid for node in late},
    )


def world_of(waits: Waits, start: Vertex, dependencies: Dependencies) -> ranks.World:
    """Return the ranks that a verdict is about: those of its main thread, unless others that it needs are waiting."""
    pids = (start.pid, *(node.pid for node in dependencies.nodes))
    worlds = [waits.rules.worlds[pid] for pid in dict.fromkeys(pids)]
    return next((world for world in worlds if world.waiting), worlds[0])


def _is_kept_from_serving(job: Job, node: Node) -> bool:
    """Return whether a thread needs the GIL from one that waits on a channel to their own process."""
    holder = job.holder(node)
    return bool(holder and holder.may_wait_for_own_process)


def _late_ranks(waits: Waits, world: ranks.World) -> list[Node]:
    """Return what the ranks outside the collective wait for, unless that is only the ranks inside it."""
    mains = (waits.job.main(process.pid) for process in world.ranks if process.pid not in world.waiting)
    chains = map(waits.graph.awaited, islice(filter(None, mains), MOST_LATE))
    own = (chain for chain in chains if all(world.waiting.isdisjoint(node.wait.processes) for node in chain))
    return [node for chain in own for node in chain]


def _threads_of_exiting_processes(waits: Waits, awaited: list[Node]) -> list[Node]:
    """Return every thread of the awaited processes that are exiting after a failed allocation."""
    return [
        other
        for node in awaited
        if node.is_main and node.pid in waits.rules.exiting
        for other in waits.job.living[node.pid]
    ]
