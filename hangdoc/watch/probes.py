"""Choose the threads that are worth tracing, because all of a job's progress rests on signs that may mislead."""

from hangdoc.diagnose.verdict.graph import Dependencies
from hangdoc.diagnose.verdict.judge import Judge
from hangdoc.diagnose.verdict.main_threads import Judgement
from hangdoc.track.tracker import Tracker

MOST_PROBES = 16

ThreadId = tuple[int, int]
"""A PID and a thread id."""


def possible_spinners(tracker: Tracker, judge: Judge, judgement: Judgement) -> list[ThreadId]:
    """Return the threads that make a job `working`, if every one of them could be a spin; otherwise none."""
    snapshot = judge.job.snapshot
    if judgement.verdict != "working" or not snapshot.observed:
        return []
    movers = _movers(judgement.dependencies, snapshot.stall)
    if all(tracker.processes[pid].may_spin(tid, snapshot.stall) for pid, tid in movers):
        return movers[:MOST_PROBES]
    return []


def possible_callers(tracker: Tracker, judge: Judge) -> list[ThreadId]:
    """Return the threads to follow in an exit on an OOM whose only progress is connections that may be others'."""
    job, stall = judge.job, judge.job.snapshot.stall
    for pid, exiting_for in judge.rules.exiting.items():
        main = job.main(pid)
        if not main or not 0 < stall <= exiting_for or (dependencies := judge.graph.dependencies(main)).origins:
            continue
        movers = _movers(dependencies, stall)
        if movers and all(tracker.processes[each].only_seems_to_call(tid, stall) for each, tid in movers):
            # It may be polling for an upload that a daemon thread or a child makes.
            others = [
                (node.pid, node.thread.tid or 0)
                for each in job.tree(pid)
                for node in job.living[each]
                if not node.in_background and (ran := node.thread.activity.ran) is not None and ran < stall
            ]
            return list(dict.fromkeys([*movers, *others]))
    return []


def _movers(dependencies: Dependencies, stall: float) -> list[ThreadId]:
    return [
        (node.pid, node.thread.tid or 0)
        for node in dependencies.nodes
        if node.last_progress is not None and node.last_progress < stall
    ]
