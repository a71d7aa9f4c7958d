"""Which processes are the ranks of one job, whether all are in view, and which of them differs."""

import os
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.labels import bare_name
from hangdoc.model.snapshot import Process

MOST_GROUPS = 6
MOST_RUNS = 8
LARGEST_WORLD = 1 << 20


@dataclass(eq=False)
class World:
    """Processes that are joined by sockets or have ranks."""

    job: Job
    members: list[Process]

    @cached_property
    def in_collective(self) -> set[int]:
        return {node.pid for node in self._nodes if "collective" in node.roles}

    @cached_property
    def waiting(self) -> set[int]:
        """The processes that are in a collective, or that wait for a device on which one may be running."""
        numbered = {process.pid for process in self.ranks if process.rank is not None}
        mains = filter(None, map(self.job.main, numbered))
        on_device = {main.pid for main in mains if main.thread.activity.in_driver or "device-call" in main.roles}
        is_one_of_many = len(numbered) > 1 or bool(self.job.snapshot.lost_ranks)
        return self.in_collective | on_device if is_one_of_many else self.in_collective

    @cached_property
    def out_of_view(self) -> str:
        """Why a rank that is not watched may take part, or "" if none can."""
        size = max((process.world_size or 0 for process in self.members), default=0)
        reasons = {
            "start-up is not over": any("rendezvous" in node.roles for node in self._nodes),
            "it has a socket to a process that is not watched": any(p.outside_sockets for p in self.members),
            "it has an InfiniBand device open": any("infiniband" in p.devices for p in self.members),
            f"not all of its {size} ranks are watched": size > len({p.rank for p in self.members} - {None}),
        }
        return next((reason for reason, holds in reasons.items() if holds), "")

    @cached_property
    def participants(self) -> list[Process]:
        return [process for process in self.members if not self.job.is_launcher(process.pid)]

    @cached_property
    def ranks(self) -> list[Process]:
        """The members that are ranks: not the launcher, nor workers that inherited a rank's variables."""
        numbered = [
            process
            for process in self.members
            if process.rank is not None and (process.python or not process.threads)
            if not self.job.has_inherited_rank(process)
        ]
        return numbered or [p for p in self.members if p.python and not self.job.is_launcher(p.pid)]

    @property
    def _nodes(self) -> list[Node]:
        return [node for process in self.members for node in self.job.living[process.pid]]


def worlds(job: Job) -> dict[int, World]:
    """Return the world of each process, by PID."""
    ranked = [pid for pid, process in job.processes.items() if process.rank is not None]
    neighbours: dict[int, list[int]] = {pid: [] for pid in job.processes}
    links = [(pid, peer) for pid, process in job.processes.items() for peer in process.socket_peers]
    apart = {pid for pid in job.processes if job.is_helper(pid) or job.is_daemon(pid)}
    for one, other in [*links, *pairwise(ranked)]:
        if other in neighbours and one not in apart and other not in apart:
            neighbours[one].append(other)
            neighbours[other].append(one)
    found: dict[int, World] = {}
    for first, process in job.processes.items():
        if first not in found:
            found[first] = world = World(job, [process])
            for member in world.members:
                for pid in neighbours[member.pid]:
                    if pid not in found:
                        found[pid] = world
                        world.members.append(job.processes[pid])
    return found


def summary(world: World) -> str:
    """Say where the ranks are, the largest group first.

    For example: `ranks 0-2 wait in all_reduce at train.py:40; rank 3 is in save at train.py:88`.
    """
    ranks = world.ranks
    numbered = all(process.rank is not None for process in ranks)
    size = min(max((process.world_size or 0 for process in ranks), default=0), LARGEST_WORLD)
    silent = sorted(set(range(size)) - {process.rank or 0 for process in world.members})
    if len(ranks) + len(silent) < 2 or not (numbered or world.in_collective):
        return ""
    failed_pids = {event.pid for event in world.job.snapshot.history if event.out_of_memory}
    groups: dict[tuple[bool, str], list[int]] = {}
    for process in ranks:
        if main := world.job.main(process.pid):
            waits = process.pid in world.waiting
            main = next((node for node in world.job.living[process.pid] if node.works_for), main)
            place = "in " + _place(main, process.pid in world.in_collective)
        else:
            waits, place = False, "gone"
        if process.pid in failed_pids:
            place += ", after running out of memory"
        groups.setdefault((waits, place), []).append((process.rank or 0) if numbered else process.pid)
    parts = []
    for (waits, place), numbers in sorted(groups.items(), key=lambda group: (-len(group[1]), not group[0][0])):
        one = len(numbers) == 1
        noun = ("rank" if one else "ranks") if numbered else ("process" if one else "processes")
        verb = ("waits" if one else "wait") if waits else ("is" if one else "are")
        parts.append(f"{noun} {spans(numbers)} {verb} {place}")
    if len(parts) > MOST_GROUPS:
        parts[MOST_GROUPS - 1 :] = [f"the others are in {len(parts) - MOST_GROUPS + 1} other places"]
    resting = {each.rank for pid, each in world.job.processes.items() if world.job.is_daemon(pid)} if silent else set()
    if done := [rank for rank in silent if rank in resting]:
        parts.append(f"no task is running on {'ranks' if len(done) > 1 else 'rank'} {spans(done)}")
    if silent := [rank for rank in silent if rank not in resting]:
        parts.append(f"no snapshot came from {'ranks' if len(silent) > 1 else 'rank'} {spans(silent)}")
    return "; ".join(parts)


def spans(numbers: list[int]) -> str:
    """Write numbers as ranges, such as `0-2, 5` but with an en dash."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])]
    text = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}\N{EN DASH}{run[-1]}" for run in runs[:MOST_RUNS])
    return text + (f" and {sum(map(len, runs[MOST_RUNS:]))} more" if runs[MOST_RUNS:] else "")


def _place(main: Node, in_collective: bool) -> str:
    python = [frame for frame in main.stack.frames if frame.kind == "python"]
    if "exiting" in main.roles and not main.stack.users:
        return "Python's exit"
    frame = next(iter(main.stack.users or python), None)
    if not frame:
        return "a collective" if in_collective else "native code"
    line = f"{os.path.basename(frame.file or '')}:{frame.line}"
    if not in_collective:
        return f"`{bare_name(frame)}` at {line}"
    return f"`{bare_name(python[0])}` at {line}" if "collective" in main.roles else f"a collective at {line}"
