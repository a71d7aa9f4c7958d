"""One snapshot of a job that is spread over machines, from the snapshots of its parts."""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.model.memory import OomEvent
from hangdoc.model.reach import Reach
from hangdoc.model.snapshot import Channel, Event, Frame, Process, Snapshot, Thread, Wait

BEYOND_ANY_PID = 10_000_000
"""The first number given to a process whose PID another machine has too. Linux gives out none so high."""
MOST_FAILURES = 64
MOST_ALIKE = 2
"""How many of a process's native threads with the same stack and wait are kept."""
MOST_SAMPLES = 100_000
"""Samples of CPU and memory use, over all processes, beyond which only parts that had a failure keep theirs."""
MOST_GAPS = 20
MOST_EXCERPTS = 100


class Socket(NamedTuple):
    """A socket that leads out of its part. `pid` is as that part numbers its processes."""

    part: int
    pid: int
    name: str


class Far(NamedTuple):
    """What became of one part's sockets to the outside, once every rank had answered."""

    ends: Mapping[Socket, Socket]
    """The other end of each socket that leads to another part."""
    accounted_for: set[int]
    """The processes whose sockets all lead to a rank or to the launcher, or have been closed."""


class Merger:
    """Takes the parts one at a time and keeps one copy of each stack, so that thousands fit in memory."""

    def __init__(self) -> None:
        self._parts: list[Snapshot] = []
        self._stacks: dict[tuple[Frame, ...], tuple[Frame, ...]] = {}
        self._taken: set[int] = set()
        self._spare = count(BEYOND_ANY_PID)
        self._samples = 0
        self._dropped = False
        self.pids: list[dict[int, int]] = []
        """For each part, a map from its PIDs to the merged ones. They differ only where two machines share a PID."""

    def add(self, part: Snapshot) -> None:
        pids = dict.fromkeys([*(process.pid for process in part.processes), *(event.pid for event in part.history)])
        self.pids.append({pid: next(self._spare) if pid in self._taken else pid for pid in pids})
        self._taken.update(self.pids[-1].values())
        failed = any(event.is_failure for event in part.oom)
        processes = tuple(self._folded(process, failed) for process in part.processes)
        self._parts.append(
            replace(part, processes=processes, log_tail=part.log_tail if failed or len(self.pids) == 1 else ())
        )

    def snapshot(self, far: Mapping[int, Far] | None = None) -> Snapshot:
        """Return one snapshot of all the parts.

        `far`, keyed by part, is given when every rank has answered: sockets between the parts then lead inside the job.
        Without it the parts were captured independently, and each one's waits on the others lead outside.
        """
        parts = self._parts
        if not parts:
            return Snapshot()
        processes: list[Process] = []
        history: list[Event] = []
        failures: list[OomEvent] = []
        # Ranks may share a log, and a framework passes one rank's error on to the others.
        had = {(e.requested_bytes, e.op) for part in parts if _ran_out_of_memory(part) for e in part.oom}
        parts = [
            part
            if _ran_out_of_memory(part)
            else replace(part, oom=tuple(e for e in part.oom if (e.requested_bytes, e.op) not in had))
            for part in parts
        ]
        # A part that has ended has no main thread to ask about, so it does not come first.
        for index in sorted(range(len(parts)), key=lambda index: (parts[index].ended, _rank(parts[index]) or 0)):
            part, pids, rank = parts[index], self.pids[index], _rank(parts[index])
            renumber = _Renumbering(index, self.pids, None if far is None else far[index])
            for process in part.processes:
                process = renumber.process(process, is_root=process is part.processes[0])
                processes.append(replace(process, threads=()) if part.ended else process)
            name = "" if rank is None else f"Rank {rank}"
            history += map(renumber.event, part.history)
            if part.ended and part.processes:
                short = any(event.is_failure for event in part.oom)
                history.append(
                    Event("death", pids[part.processes[0].pid], 0, "", name, part.status, out_of_memory=short)
                )
            failures += [replace(event, rank=rank, source=name.lower() or event.source) for event in part.oom]
        marks = [part.since_progress_mark for part in parts if part.since_progress_mark is not None]
        living = [part for part in parts if not part.ended] or parts
        base = next((part for part in parts if any(e.is_failure for e in part.oom)), parts[0])
        failures.sort(key=lambda event: (event.severity == "warning", -(event.age or 0)))
        gaps = list(dict.fromkeys(gap for part in parts for gap in part.gaps))[:MOST_GAPS]
        if len(failures) > MOST_FAILURES:
            gaps.append(f"Only the first {MOST_FAILURES} of {len(failures)} memory events are kept.")
        if self._dropped:
            gaps.append(f"Of native threads that are alike, each process keeps {MOST_ALIKE}.")
        return replace(
            base,
            processes=tuple(processes),
            oom=tuple(sorted(failures[:MOST_FAILURES], key=lambda event: -(event.age or 0))),
            history=tuple(history),
            live=all(part.live for part in parts),
            ended=all(part.ended for part in parts),
            status=base.status if all(part.ended for part in parts) else None,
            stall=max(part.stall for part in parts),
            observed=min(part.observed for part in living),
            since_last_look=living[0].since_last_look if all(part.since_last_look for part in living) else None,
            since_progress_mark=min(marks, default=None),
            gaps=tuple(gaps),
            hang_lines=tuple(dict.fromkeys(line for part in parts for line in part.hang_lines)),
            excerpts=tuple(dict.fromkeys(each for part in parts for each in part.excerpts))[:MOST_EXCERPTS],
            versions=tuple(dict.fromkeys(each for part in parts for each in part.versions)),
            lost_ranks=tuple(sorted({rank for part in parts for rank in part.lost_ranks})),
        )

    def _folded(self, process: Process, failed: bool) -> Process:
        """Return the process with its stacks shared, and with surplus native threads and samples dropped."""
        holders = {thread.wait.holder for thread in process.threads}
        alike: dict[tuple[int, Wait], list[Thread]] = {}
        kept = []
        for thread in process.threads:
            frames = self._stacks.setdefault(thread.frames, thread.frames)
            thread = replace(thread, frames=frames)
            plain = thread.tid not in holders and thread.tid != process.pid and thread.activity.computed is None
            if plain and frames and all(frame.kind == "native" for frame in frames):
                alike.setdefault((id(frames), replace(thread.wait, expires_in=None)), []).append(thread)
            else:
                kept.append(thread)
        for threads in alike.values():
            kept += sorted(threads, key=lambda t: (t.activity.moved is None, t.activity.moved))[:MOST_ALIKE]
        self._dropped |= len(kept) < len(process.threads)
        self._samples += len(process.samples)
        samples = process.samples if failed or self._samples <= MOST_SAMPLES else ()
        return replace(process, threads=tuple(kept), samples=samples)


def _ran_out_of_memory(part: Snapshot) -> bool:
    return any(event.out_of_memory for event in part.history)


def _rank(part: Snapshot) -> int | None:
    """Return a part's rank. Where it holds several, prefer the one that ran out of memory, or else the first."""
    failed = {event.pid for event in part.history if event.out_of_memory}
    ranked = [process for process in part.processes if process.rank is not None]
    return min(ranked, key=lambda p: (p.pid not in failed, -(p.world_size or 0))).rank if ranked else None


class _Renumbering:
    def __init__(self, part: int, pids: list[dict[int, int]], far: Far | None) -> None:
        self._part, self._all_pids, self._pids, self._far = part, pids, pids[part], far

    def process(self, process: Process, is_root: bool) -> Process:
        pid = self._pids[process.pid]
        process = replace(
            process,
            threads=tuple(self._thread(thread, process.pid) for thread in process.threads),
            ppid=0 if is_root else self._pids.get(process.ppid, 1),
            socket_peers=self._each(process.socket_peers),
        )
        if self._far is not None:
            ends = (end for socket, end in self._far.ends.items() if socket.pid == process.pid)
            peers = {self._all_pids[end.part].get(end.pid, 0) for end in ends} - {0}
            process = replace(
                process,
                socket_peers=(*process.socket_peers, *sorted(peers)),
                outside_sockets=process.outside_sockets and process.pid not in self._far.accounted_for,
                devices=tuple(device for device in process.devices if device != "infiniband"),
            )
        if process.tasks:
            tasks = (replace(task, loop=pid) if task.loop == process.pid else task for task in process.tasks)
            process = replace(process, tasks=tuple(tasks))
        if process.handlers:
            handlers = (replace(each, reach=self._reach(each.reach, process.pid)) for each in process.handlers)
            process = replace(process, handlers=tuple(handlers))
        return replace(process, pid=pid, inner_pid=process.inner_pid if pid == process.pid else process.pid)

    def event(self, event: Event) -> Event:
        parent, reach = self._pids.get(event.parent or 0), self._reach(event.reach, event.pid)
        return replace(event, pid=self._pids[event.pid], parent=parent, reach=reach)

    def _thread(self, thread: Thread, pid: int) -> Thread:
        wait, new = thread.wait, self._pids[pid]
        if wait.peers or wait.channels or wait.holder == pid:
            channels = tuple(self._channel(channel, pid) for channel in wait.channels)
            holder = new if wait.holder == pid else wait.holder
            thread = replace(thread, wait=replace(wait, peers=self._each(wait.peers), channels=channels, holder=holder))
        if thread.reach:
            thread = replace(thread, reach=self._reach(thread.reach, pid))
        return replace(thread, tid=new) if thread.tid == pid else thread

    def _reach(self, reach: Reach | None, pid: int) -> Reach | None:
        if not reach:
            return None
        threads = tuple(self._pids[pid] if tid == pid else tid for tid in reach.threads)
        return replace(reach, threads=threads, children=self._each(reach.children))

    def _channel(self, channel: Channel, pid: int) -> Channel:
        end = self._far.ends.get(Socket(self._part, pid, channel.name)) if self._far else None
        if end and end.pid in self._all_pids[end.part]:
            return replace(channel, peers=(self._all_pids[end.part][end.pid],), outside=False, far=end.name)
        return replace(channel, peers=self._each(channel.peers))

    def _each(self, pids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self._pids.get(pid, 0) for pid in pids)
