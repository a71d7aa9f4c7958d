"""Choose when to sample stacks: rarely while a job's steps are as usual, and densely while they are slower."""

import math

from hangdoc.model.snapshot import SLOW_FOR, USUAL_SAMPLES
from hangdoc.track.tracker import Tracker
from hangdoc.watch.settings import Settings

RARE_SHARE, DENSE_SHARE = 0.0003, 0.01
"""The shares of a core that the two kinds of sampling may take."""
ALLOWANCE = 0.25
"""Seconds of CPU time that come on top, since a process's first samples must read its code."""
SHORTEST_GAP = 0.02
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
DENSE_SAMPLES = 200
"""About this many are taken by the time of a report. They then become ever rarer."""


class SamplingPlan:
    def __init__(self, tracker: Tracker, settings: Settings) -> None:
        self._tracker, self._stall, self._is_attached = tracker, settings.stall, settings.mode == "attach"
        self._credit, self._sampled_at = ALLOWANCE, -math.inf
        self._jitter = 0.0

    def rare(self, steppers: list[int]) -> list[int]:
        """Return the processes to sample after this pulse. One in an evaluation shows nothing of its usual steps."""
        gap = self._tracker.timeline.now - self._sampled_at
        least = max(SLOW_FOR * self._stall / (USUAL_SAMPLES - 1), -self._credit / RARE_SHARE)
        if self._is_attached or not self._stall or gap < least:
            return []
        processes = self._tracker.processes
        return [pid for pid in steppers if pid in processes and processes[pid].pace.steps_as_usual]

    def dense_in(self, steppers: list[int], now: float) -> float:
        """Return the seconds until the next sample between pulses."""
        processes = self._tracker.processes
        present = [pid for pid in steppers if pid in processes]
        moments = [moment for pid in present if (moment := processes[pid].pace.slower_since) is not None]
        if not self._stall or not (moments or (self._is_attached and present)):
            return math.inf
        span = self._stall if self._is_attached else max(SLOW_FOR * self._stall, now - max(moments))
        gap = max(max(SHORTEST_GAP, span / DENSE_SAMPLES) * (0.5 + self._jitter), -self._credit / DENSE_SHARE)
        return max(0.0, self._sampled_at + gap - now)

    def trees(self, pids: list[int]) -> list[list[int]]:
        """Return each of these processes that takes steps, or all of them for `attach`, with its children."""
        processes = self._tracker.processes
        trees = {
            pid: [pid] for pid in pids if pid in processes and (self._is_attached or processes[pid].pace.has_steps)
        }
        for pid, process in processes.items():
            if process.seen.ppid in trees:
                trees[process.seen.ppid].append(pid)
        return list(trees.values())

    def note_sample(self, at: float, cost: float, dense: bool) -> None:
        earned = (DENSE_SHARE if dense else RARE_SHARE) * (at - self._sampled_at)
        self._credit, self._sampled_at = min(ALLOWANCE, self._credit + earned) - cost, at
        self._jitter = (self._jitter + GOLDEN_RATIO) % 1  # An even rhythm could fall in with that of the steps.
