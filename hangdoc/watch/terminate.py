"""The one place that signals a job, to end it or fail a test. It never signals a process that has taken over a PID."""

import signal
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hangdoc.capture.observer import Observer
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.formats.units import plural
from hangdoc.linux import procfs
from hangdoc.linux.signals import send
from hangdoc.model.leftovers import Leftover
from hangdoc.watch import gpu_release
from hangdoc.watch.policy import Action

AFTER_KILL = 5.0
POLL = 0.03
MOST_NAMED = 5


class Ending(NamedTuple):
    ended: int
    survivors: list[procfs.Stat]
    """The processes that are stuck in the kernel, or that may not be signalled."""
    gpu: str = ""
    """A sentence on whether their GPU memory was freed."""

    def __str__(self) -> str:
        text = f"Ended {plural(self.ended, 'process')}."
        for stat in self.survivors[:MOST_NAMED]:
            why = "it is stuck in the kernel" if stat.state in "DZ" else "hangdoc may not signal it"
            text += f" {stat.name} (pid {stat.pid}) is still there: {why}."
        return f"{text} {self.gpu}".strip()


def end(observer: Observer, action: Action, grace: float, gpu_memory: Mapping[int, int] | None = None) -> Ending:
    """Carry out the policy's `end job` or `end processes`. `gpu_memory` gives the bytes that each process holds."""
    identities = {pid: process.identity for pid, process in observer.processes.items()}
    whole = action.kind == "end job"
    ending = _end_trees([observer.tree] if whole else [ProcessTree(identities[pid]) for pid in action.processes], grace)
    held = {pid: size for pid, size in (gpu_memory or {}).items() if whole or not procfs.alive(identities[pid])}
    return ending._replace(gpu=gpu_release.check(observer.gpus, held)) if held else ending


def wake(observer: Observer, action: Action) -> None:
    """Carry out the policy's `fail test`: have the pytest plugin read its orders."""
    for pid in action.processes:
        send(observer.processes[pid].identity, signal.SIGURG)


def end_leftovers(observer: Observer, leftovers: Sequence[Leftover], grace: float) -> Ending:
    """End these processes without their descendants, each of which has had a verdict of its own."""
    pids = {each.pid for each in leftovers}
    trees = [ProcessTree(observer.processes[pid].identity, apart=lambda other: other not in pids) for pid in pids]
    ending = _end_trees(trees, grace)
    held = {each.pid: each.gpu_bytes for each in leftovers if each.gpu_bytes}
    return ending._replace(gpu=gpu_release.check(observer.gpus, held)) if held else ending


def _end_trees(trees: Sequence[ProcessTree], grace: float) -> Ending:
    everyone: set[procfs.Identity] = set()
    living: list[procfs.Stat] = []
    for signals, patience in (((signal.SIGCONT, signal.SIGTERM), grace), ((signal.SIGKILL,), AFTER_KILL)):
        deadline, signalled = time.monotonic() + patience, set[procfs.Identity]()
        while living := [stat for tree in trees for stat in tree.processes(whole=True) if not stat.ended]:
            found = {stat.identity for stat in living}
            # What a SIGTERM handler starts, to save a checkpoint, gets the rest of the grace.
            if not signalled or signal.SIGKILL in signals:
                for number in signals:
                    for stat in living:
                        if stat.identity not in signalled:
                            send(stat.identity, number)
                signalled |= found
            everyone |= found
            if time.monotonic() >= deadline:
                break
            time.sleep(POLL)
    return Ending(len(everyone) - len(living), living)
