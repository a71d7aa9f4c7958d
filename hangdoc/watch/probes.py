"""Trace single threads, where all of a job's progress rests on signs that may mislead."""

from hangdoc.diagnose.verdict.graph import Dependencies
from hangdoc.diagnose.verdict.judge import Judge, Judgement
from hangdoc.track.tracked_process import MOST_PROBES, Member
from hangdoc.track.tracker import Tracker


def only_spins(tracker: Tracker, judgement: Judgement) -> bool:
    """Interrupt threads for their registers only if all that seems to work could be a spin."""
    movers, stall = _movers(tracker, judgement.dependencies), tracker.settings.stall
    if not movers or not all(member.may_spin(tid, stall) for member, tid in movers):
        return False
    return all(member.spins(tid) for member, tid in movers[:MOST_PROBES])


def follow_exit(tracker: Tracker, judge: Judge) -> bool:
    """Of an exit on an OOM that only polls while connections are opened: follow it for `--stall`, to see whose they
    are. True if they were others', and so the job needs another look."""
    job, stall = judge.job, tracker.settings.stall
    for pid, exiting_for in judge.rules.exiting.items():
        main = job.main(pid)
        if not main or not 0 < stall <= exiting_for or (dependencies := judge.graph.dependencies(main)).origins:
            continue
        movers = _movers(tracker, dependencies)
        if movers and all(member.only_seems_to_call(tid, stall) for member, tid in movers):
            from hangdoc.capture.probes.calls import stay_offline

            # It may be polling for an upload that a daemon thread or a child makes.
            others = [
                (node.pid, node.thread.tid or 0)
                for each in job.tree(pid)
                for node in job.living[each]
                if not node.in_background and (ran := node.thread.activity.ran) is not None and ran < stall
            ]
            threads = list(dict.fromkeys([*((member.identity.pid, tid) for member, tid in movers), *others]))
            offline = stay_offline(threads, stall)
            for each, tid in threads:
                tracker.members[each].note_followed(tid, offline)
            return offline
    return False


def _movers(tracker: Tracker, dependencies: Dependencies) -> list[tuple[Member, int]]:
    return [
        (tracker.members[node.pid], node.thread.tid or 0)
        for node in dependencies.nodes
        if node.last_progress is not None and node.last_progress < tracker.settings.stall
    ]
