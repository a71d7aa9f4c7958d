"""Choose the threads whose progress may only be apparent, from what the verdict rests on and what the tracker knows."""

from hangdoc.diagnose.assessment import Assessment
from hangdoc.diagnose.wanted import ThreadId
from hangdoc.track.tracker import Tracker

MOST_PROBES = 16


def possible_spinners(tracker: Tracker, assessment: Assessment) -> list[ThreadId]:
    """Return the threads that make a job or a server's engine work, if every one could be a spin; otherwise none."""
    snapshot = assessment.job.snapshot

    def may_spin(thread: ThreadId) -> bool:
        return tracker.processes[thread[0]].may_spin(thread[1], snapshot.stall)

    if (serving := assessment.wanted.busy_beside_requests()) and all(map(may_spin, serving)):
        return serving[:MOST_PROBES]
    if assessment.outline.verdict not in ("working", "slow") or not snapshot.observed:
        return []
    # Ranks that spin in step with each other are each judged alone, and the verdict is about one of them.
    ranks = filter(may_spin, ((pid, pid) for pid in assessment.wanted.own_ranks()))
    movers = list(dict.fromkeys([*assessment.wanted.movers(), *ranks]))
    return movers[:MOST_PROBES] if all(map(may_spin, movers)) else []


def possible_callers(tracker: Tracker, assessment: Assessment) -> list[ThreadId]:
    """Return the threads to follow in an exit on an OOM whose only progress is connections that may be others'."""
    stall = assessment.job.snapshot.stall
    for movers, others in assessment.wanted.slow_exits():
        if movers and all(tracker.processes[pid].only_seems_to_call(tid, stall) for pid, tid in movers):
            return list(dict.fromkeys([*movers, *others]))
    return []
