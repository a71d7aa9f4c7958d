"""Evidence that a job which moves is too slow: longer steps, a rank that holds others up, or endless computing."""

import math
import re
from functools import cached_property
from typing import NamedTuple

from hangdoc.diagnose.threads import shares
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.verdict.evidence import Evidence
from hangdoc.model.snapshot import ENDLESS_FOR, SLOW_FOR, USUAL_SAMPLES, Computing, Pace, Process, Slowdown

OF_TRAINING = re.compile(r"step|batch|epoch|yielded|iter(?!ation$)|^progress bar$|^collective$", re.IGNORECASE)
HELD_UP = 0.5
"""The share of their time that the others must wait for one rank, beyond what it waits itself."""
IN_STEP = 0.25
"""Ranks take their steps together if their rates differ by no more than this share."""


class Straggler(NamedTuple):
    process: Process
    others: list[Process]
    lost: float
    """The share of their time for which the others wait for it."""


class Slowness:
    def __init__(self, main: Evidence) -> None:
        self._main, self.job, self._stall = main, main.job, main.stall

    @property
    def seconds(self) -> float:
        """For how long the job has been slow. A rank may have held the others up from the start."""
        if self.endless:
            return self.endless[1]
        return self.slowed[1].age if self.slowed else self.job.snapshot.observed

    @cached_property
    def _stepping(self) -> list[tuple[Process, Pace]]:
        paces = ((process, process.pace) for process in self.job.processes.values() if process.pace)
        return [
            (process, pace)
            for process, pace in paces
            if pace.in_loop and not pace.is_overdue(self._stall) and not _is_a_service(process, pace)
        ]

    @cached_property
    def slowed(self) -> tuple[Process, Slowdown] | None:
        """The process whose steps have become longer. Of several it is the latest, since that one is news."""
        found = [(process, pace.slowdown) for process, pace in self._stepping if pace.slowdown]
        return min(found, key=lambda each: each[1].age, default=None)

    @cached_property
    def straggler(self) -> Straggler | None:
        sampled = {process.pid: pace for process, pace in self._stepping if process.profile}
        worlds = self._main.inquiry.rules.worlds
        for world in dict.fromkeys(worlds[pid] for pid in sampled):
            ranks = [process for process in world.ranks if process.pid in sampled]
            has_slowed = self.slowed is not None and self.slowed[0] in ranks
            may_have_one = len(ranks) > 1 and (has_slowed or _are_alike(ranks, SLOW_FOR * self._stall))
            if may_have_one and (found := _straggler(ranks, has_slowed)):
                return found
        return None

    @cached_property
    def endless(self) -> tuple[Node, float] | None:
        """A thread that computes without end, and for how long, if nothing else that the job waits for moves."""
        main, least = self._main, ENDLESS_FOR * self._stall
        if not least or main.snapshot.since_progress_mark is not None:
            return None
        nodes = dict.fromkeys((*main.awaited_with_writers, *main.dependencies.nodes))
        moving = [node for node in nodes if node.stack.has_python and main.is_recent(node.last_progress)]
        if any(not node.stack.has_python and main.is_recent(node.last_progress) for node in nodes):
            moving += [node for node in main.awaited if node.wait.kind == "futex" and node.thread.computing]
        found = [(node, self._computes_for(node)) for node in moving]
        paces = (node.process.pace for node in nodes if node.is_main)
        if any(seconds < least for _, seconds in found) or any(pace and self._goes_on(pace) for pace in paces):
            return None
        return max(found, key=lambda each: each[1], default=None)

    def _computes_for(self, node: Node) -> float:
        computing, pace = node.thread.computing or Computing(0, 0), node.process.pace
        if node.thread.activity.spinning:
            return 0
        is_overdue = node.is_main and pace and pace.is_overdue(self._stall)
        return computing.seconds if is_overdue else computing.in_one_place

    def _goes_on(self, pace: Pace) -> bool:
        is_in_time = pace.in_loop and pace.is_learned and not pace.is_overdue(self._stall)
        return is_in_time or self._main.is_recent(pace.since_work)


def _is_a_service(process: Process, pace: Pace) -> bool:
    """Return whether a loop's pace is set by what it is asked to do. Any one sign of that also fits some training."""
    is_fed = pace.awaited_outside or (process.listens and process.rank is None and not process.socket_peers)
    return sum((is_fed, pace.open_ended, not OF_TRAINING.search(pace.counter))) >= 2


def _are_alike(ranks: list[Process], seconds: float) -> bool:
    """Return whether the ranks have gone through one loop together for so long. A learner and its actors do not."""
    paces = [process.pace for process in ranks if process.pace]
    profiles = (process.profile for process in ranks)
    sampled = all(each and each.samples >= USUAL_SAMPLES and each.seconds >= seconds > 0 for each in profiles)
    in_step = math.isclose(min(pace.rate for pace in paces), max(pace.rate for pace in paces), rel_tol=IN_STEP)
    return sampled and in_step and len({pace.loop for pace in paces}) == 1


def _straggler(ranks: list[Process], has_slowed: bool) -> Straggler | None:
    """Return the one rank that is elsewhere while all the others are in one place, in which they can be waiting."""
    mains = [process.profile.main if process.profile else () for process in ranks]
    lines = [shares.by_line(main) for main in mains]
    found = []
    for line in dict.fromkeys(max(each, key=lambda line: each[line]) for each in lines[:2] if each):
        odd, next_least, *_ = sorted(range(len(ranks)), key=lambda index: lines[index].get(line, 0))
        if (lost := lines[next_least].get(line, 0) - lines[odd].get(line, 0)) < HELD_UP:
            continue
        roles = shares.roles_at(ranks[next_least], line)
        # A wait for a device, or in DDP's backward pass, shows no collective. It is known by the time that it adds.
        is_hidden_wait = has_slowed and (len(ranks) > 2 or "framework" in roles)
        if "collective" in roles or (is_hidden_wait and not shares.workers_at_fault(ranks[next_least])):
            others = [process for process in ranks if process is not ranks[odd]]
            found.append(("collective" in roles, Straggler(ranks[odd], others, lost)))
    # Each of two ranks is elsewhere than the other.
    found = [each for each in found if each[0]] or found
    return found[0][1] if len(found) == 1 else None
