"""A monitor that, in a job on many machines, asks the other ranks before it reports or ends anything."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from hangdoc.capture.connections import outside_connections
from hangdoc.diagnose.oom.causes import ended_for_memory
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Incident
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Monitor
from hangdoc.watch.ranks import leader
from hangdoc.watch.ranks.meeting import Meeting
from hangdoc.watch.ranks.round import FIRST, HERE, POLL, SECOND, Answer, Decision, Round, last_words
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.settings import Settings

LEAST_PATIENCE, MOST_PATIENCE = 6.0, 30.0
LONGEST_ROUND, LONGEST_LAST_ROUND = 240.0, 16.0
HEARSAY_PATIENCE = 2.0
LONGEST_RETRY = 16
"""Times `--stall`."""


class RankMonitor(Monitor):
    def __init__(
        self, examiner: Examiner, settings: Settings, reporter: Reporter, before_ending: Callable[[], object]
    ) -> None:
        """`before_ending` is called once the job may end at any moment, for losing a peer that hangdoc has ended."""
        super().__init__(examiner, settings, reporter)
        self._before_ending = before_ending
        self._failure_is_told = False
        self._meeting: Meeting | None = None
        self._run: tuple[str, int] | None = None
        self._ranks: list[int] = []
        self._retries = 0
        self._shared_report = ""

    def tick(self) -> Incident | None:
        self._find_meeting()
        if self._meeting and (path := self._meeting.open_round()):
            return self._attend(self._meeting, path, leads=False, captured=None)
        if self.verdict not in ALARMING:
            self._retries = 0
        return super().tick()

    def ended_by_itself(self, status: int | None) -> None:
        meeting = self._meeting
        if not meeting:
            super().ended_by_itself(status)
            return
        last = self._examiner.incident_of(self._tracker.last_snapshot(status))
        short = ended_for_memory(last.snapshot) and not self._failure_is_told
        path = meeting.open_round()
        if short and not any(event.out_of_memory for event in last.snapshot.history):
            # What it read may be another rank's failure, in a log that they share. That rank then calls the round.
            deadline = time.monotonic() + HEARSAY_PATIENCE
            while not (path or self._shared_report) and time.monotonic() < deadline:
                time.sleep(POLL)
                path = meeting.open_round()
            short = not (path or self._shared_report or any(answer.report for answer in last_words(meeting)))
        provisional = ""
        if short:
            # The launcher may kill this rank at any moment, so its own report comes first; the merged one replaces it.
            self.last_incident = last
            self._reporter.report(last)
            provisional = self._reporter.folder.name if self._reporter.folder else ""
            self._shared_report = os.path.abspath(self._reporter.folder) if self._reporter.folder else ""
        try:
            path, leads = meeting.call() if short and not path else (path, False)
            if path:
                round_ = Round(meeting, path, LEAST_PATIENCE, LONGEST_LAST_ROUND, time.sleep)
                round_.say(HERE, self._ranks)
                round_.say(FIRST, True)
                round_.say(SECOND, Answer(meeting.token, self._ranks, last.snapshot, provisional=provisional))
                if leads:
                    round_.await_firsts()
                self._conclude(round_, last, leads)
        except OSError as error:
            self._complain(error)
        self.leave(status)

    def leave(self, status: int | None) -> None:
        """Tell the ranks that go on that this one will not answer again."""
        if self._meeting:
            snapshot = self._examiner.incident_of(self._tracker.last_snapshot(status)).snapshot
            self._meeting.say_gone(Answer(self._meeting.token, self._ranks, snapshot, report=self._shared_report))

    def _find_meeting(self) -> None:
        looks = [m.look for m in self._tracker.members.values() if m.look and m.look.run and m.look.process.world_size]
        if not looks:
            return
        run = max(((look.run, look.process.world_size or 0) for look in looks), key=lambda run: run[1])
        ranks = {look.process.rank for look in looks if (look.run, look.process.world_size) == run}
        if run != self._run:
            self._run, self._ranks, self._meeting = run, [], Meeting(Path(self.settings.out), *run)
        self._ranks = sorted({*self._ranks, *(rank for rank in ranks if rank is not None)})
        if len(self._ranks) >= run[1]:
            self._meeting = None

    def _act(self, incident: Incident) -> Incident | None:
        self._find_meeting()
        if not self._meeting:
            return super()._act(incident)
        try:
            path, leads = self._meeting.call()
        except OSError as error:
            self._complain(error)
            return super()._act(incident)
        return self._attend(self._meeting, path, leads, incident)

    def _attend(self, meeting: Meeting, path: Path, leads: bool, captured: Incident | None) -> Incident | None:
        urgent = self.verdict in BEYOND_WAKING
        patience = LEAST_PATIENCE if urgent else min(max(self.settings.stall / 2, LEAST_PATIENCE), MOST_PATIENCE)
        round_, decision, first = Round(meeting, path, patience, LONGEST_ROUND, self._pause), None, math.inf
        try:
            round_.say(HERE, self._ranks)
            if not captured and (judgement := self._look()) and judgement.verdict in ALARMING:
                self._confirm(judgement)
            first = self._tracker.clock.now
            round_.say(FIRST, True)
            if leads:
                round_.await_firsts()
            if leads or round_.await_again():
                own = self._examiner.incident_of(
                    self._tracker.snapshot(curves=True) if self._look() else self._tracker.last_snapshot()
                )
                connections = outside_connections(self._tracker.members.keys(), self._tracker.family.root.pid)
                since_first = self._tracker.clock.now - first
                round_.say(SECOND, Answer(meeting.token, self._ranks, own.snapshot, connections, since_first))
                decision = self._conclude(round_, own, leads)
        except OSError as error:
            self._complain(error)
        return self._follow(round_, decision, meeting.token, first)

    def _conclude(self, round_: Round, own: Incident, leads: bool) -> Decision | None:
        decision: Decision | None
        if leads:
            catalogue = self._examiner.catalogue
            decision = leader.decide(round_.gather(), own, catalogue, self.settings, self._reporter, self.reported)
            round_.decide(decision)
        elif (decision := round_.await_decision()) and decision.report:
            self._reporter.say(leader.pointer(decision.headline, decision.report))
        if decision and decision.report:
            self.reported.add(decision.place)
            self._shared_report = decision.report
            self._failure_is_told = any(event.out_of_memory for event in own.snapshot.history)
        return decision

    def _follow(self, round_: Round, decision: Decision | None, token: str, first: float) -> Incident | None:
        """Do as was decided, unless a rank has moved since it said that it had not."""
        judgement, now = self._look(), self._tracker.clock.now
        self._retries += 1
        self._examine_again_at = now + self.settings.stall * min(2 ** (self._retries - 1), LONGEST_RETRY)
        alarming = judgement is not None and judgement.verdict in ALARMING
        if not decision:
            return super()._act(self._examiner.incident()) if alarming else None
        if token not in decision.end or not judgement:
            return None
        own = self._examiner.incident()
        self._before_ending()
        try:
            agreed = round_.agree(decision, alarming and judgement.stalled_for >= now - first)
        except OSError as error:
            self._complain(error)
            return None
        part = tuple(pid for pid in decision.end[token] if pid in self._tracker.members)
        all_stuck = not judgement.partial and judgement.verdict in BEYOND_WAKING
        whole = not decision.end[token] or self._tracker.family.root.pid in part or all_stuck
        ending = replace(own, diagnosis=replace(own.diagnosis, partial=not whole, stuck=part))
        return ending if agreed and self.settings.kill and (whole or part) else None

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        self._tracker.clock.advance()

    def _complain(self, error: OSError) -> None:
        self._reporter.say_once(f"hangdoc: cannot reach the other ranks through {self.settings.out}: {error.strerror}")
