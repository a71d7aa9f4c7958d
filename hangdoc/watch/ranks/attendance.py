"""One rank's part in the rounds, through which the ranks of a job on many machines report and end it together."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hangdoc.capture.connections import outside_connections
from hangdoc.model.diagnosis import BEYOND_WAKING, Diagnosis, Incident
from hangdoc.model.snapshot import Snapshot
from hangdoc.watch import policy
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.policy import Agreement, Ranks
from hangdoc.watch.ranks import leader
from hangdoc.watch.ranks.meeting import Meeting
from hangdoc.watch.ranks.round import FIRST, HERE, POLL, SECOND, Answer, Decision, Patience, Round, last_words
from hangdoc.watch.reporter import Reporter

LEAST_PATIENCE, MOST_PATIENCE = 6.0, 30.0
"""The bounds, in seconds, of the wait for a rank that has not shown itself."""
BRIEF = Patience(LEAST_PATIENCE, LEAST_PATIENCE)
LONGEST_ROUND, LONGEST_LAST_ROUND = 240.0, 16.0
HEARSAY_PATIENCE = 2.0


class Attendance:
    def __init__(
        self,
        examiner: Examiner,
        reporter: Reporter,
        before_agreeing: Callable[[], object],
        before_signing_in: Callable[[], object],
    ) -> None:
        """`before_agreeing` is called once the job may end at any moment, for losing a peer that hangdoc has ended.

        `before_signing_in` is called once there will be something for `close` to remove, however the job ends.
        """
        self._examiner, self._settings, self._reporter = examiner, examiner.settings, reporter
        self._before_agreeing, self._before_signing_in = before_agreeing, before_signing_in
        self._meeting: Meeting | None = None
        self._invitation: Path | None = None
        self._run: tuple[str, int] | None = None
        self._ranks: list[int] = []
        self._shared_report = ""
        self._failure_is_told = False
        self._signs_in = self._settings.kill_after is not None
        """Only then can a rank's silence end the job, so that it matters whether that rank has a watcher."""

    @property
    def has_peers(self) -> bool:
        """Whether the job has ranks that this hangdoc does not watch."""
        return self._meeting is not None

    def is_called(self) -> bool:
        """Return whether another rank has called a round that this one has yet to attend."""
        if self._meeting and not self._invitation:
            try:
                self._invitation = self._meeting.open_round()
            except OSError as error:
                self._complain(error)
        return self._invitation is not None

    def standing(self) -> Ranks:
        """Return how the job stands to other ranks, as the latest look shows."""
        self._find_meeting()
        if self._invitation:
            return "called to a round"
        return "among ranks" if self._meeting else "alone"

    def attend(self) -> Agreement | None:
        """Attend the round that is open, or call one, and return what it means for this rank; None if the job ended."""
        meeting, invitation, self._invitation = self._meeting, self._invitation, None
        assert meeting
        decision, first = None, math.inf
        try:
            path, leads = (invitation, False) if invitation else meeting.call()
            round_ = Round(meeting, path, self._patience(), LONGEST_ROUND, self._pause)
            round_.say(HERE, self._ranks)
            first = self._examiner.tracker.timeline.now
            round_.say(FIRST, True)
            if leads:
                round_.await_firsts()
            if leads or round_.await_again():
                decision = self._conclude(round_, self._answer_again(round_, meeting, first), leads)
        except OSError as error:
            self._complain(error)
        if not self._examiner.look():
            return None
        return self._vote(round_, decision, meeting.token, first) if decision else Agreement()

    def announce(self) -> None:
        """Show the other ranks that this one is there, before a capture that may take longer than they would wait."""
        if self._meeting and self._invitation:
            try:
                Round(self._meeting, self._invitation, BRIEF, 0, self._pause).say(HERE, self._ranks)
            except OSError as error:
                self._complain(error)

    def attend_last_round(self, out_of_memory: bool, report: Callable[[Incident], None]) -> None:
        """Tell the other ranks that this one's job has failed. If it ran out of memory, call a round about that."""
        meeting, last = self._meeting, self._examiner.incident()
        assert meeting
        calls = out_of_memory and not self._failure_is_told and not self._is_hearsay(meeting, last)
        provisional = ""
        if calls:
            # The launcher may kill this rank at any moment, so its own report comes first; the merged one replaces it.
            report(last)
            folder = self._reporter.folder
            provisional, self._shared_report = (folder.name, os.path.abspath(folder)) if folder else ("", "")
        try:
            path, leads = meeting.call() if calls and not self.is_called() else (self._take_invitation(), False)
            if path:
                round_ = Round(meeting, path, BRIEF, LONGEST_LAST_ROUND, time.sleep)
                round_.say(HERE, self._ranks)
                round_.say(FIRST, True)
                round_.say(SECOND, Answer(meeting.token, self._ranks, last.snapshot, provisional=provisional))
                if leads:
                    round_.await_firsts()
                self._conclude(round_, last, leads)
        except OSError as error:
            self._complain(error)
        self.leave()

    def leave(self) -> None:
        """Tell the ranks that go on that this one, whose job has ended, will not answer again."""
        if self._meeting:
            snapshot = self._examiner.incident().snapshot
            self._meeting.say_gone(Answer(self._meeting.token, self._ranks, snapshot, report=self._shared_report))

    def close(self) -> None:
        if self._meeting and self._signs_in:
            self._meeting.sign_out()
        self._meeting = self._invitation = None

    def _take_invitation(self) -> Path | None:
        self.is_called()
        invitation, self._invitation = self._invitation, None
        return invitation

    def _is_hearsay(self, meeting: Meeting, last: Incident) -> bool:
        """Return whether the failure is another rank's, read in a log that they share. That rank calls the round."""
        if any(event.out_of_memory for event in last.snapshot.history):
            return False
        deadline = time.monotonic() + HEARSAY_PATIENCE
        while not (self.is_called() or self._shared_report):
            if time.monotonic() >= deadline:
                with suppress(OSError):
                    return any(answer.report for answer in last_words(meeting))
                return False
            time.sleep(POLL)
        return True

    def _find_meeting(self) -> None:
        readings = (process.reading for process in self._examiner.observer.processes.values())
        ranked = [(each.run, each.process) for each in readings if each and each.run and each.process.world_size]
        if not ranked:
            return
        run = max(((name, process.world_size or 0) for name, process in ranked), key=lambda run: run[1])
        ranks = {process.rank for name, process in ranked if (name, process.world_size) == run}
        is_new, self._run = run != self._run, run
        self._ranks = sorted({*(() if is_new else self._ranks), *(rank for rank in ranks if rank is not None)})
        has_all = len(self._ranks) >= run[1]
        if is_new or has_all:
            self.close()
        if is_new and not has_all:
            self._meeting = Meeting(Path(self._settings.out), *run)
            try:
                if self._signs_in:
                    self._before_signing_in()
                    self._meeting.sign_in()
            except OSError as error:
                self._complain(error)

    def _patience(self) -> Patience:
        if self._examiner.case.assess().outline.verdict in BEYOND_WAKING:
            return BRIEF
        usual = min(max(self._settings.stall / 2, LEAST_PATIENCE), MOST_PATIENCE)
        # A silent rank's watcher may only be busy with a look of its own.
        return Patience(usual, MOST_PATIENCE if self._signs_in else usual)

    def _answer_again(self, round_: Round, meeting: Meeting, first: float) -> Incident:
        """Take the second snapshot, once every rank has taken its first, and give it to the leader."""
        examiner = self._examiner
        if not examiner.look():
            examiner.note_end(None)
        examiner.read_collectives()
        own = examiner.incident()
        connections = outside_connections(examiner.tracker.processes.keys(), examiner.tracker.root)
        since_first = examiner.tracker.timeline.now - first
        round_.say(SECOND, Answer(meeting.token, self._ranks, own.snapshot, connections, since_first))
        return own

    def _conclude(self, round_: Round, own: Incident, leads: bool) -> Decision | None:
        assert self._meeting
        decision: Decision | None
        token = self._meeting.token
        if leads:
            decision = leader.conclude(round_.gather(), own, self._examiner.case, self._reporter)
            decision.keeper = token if token in decision.end else min(decision.end, default=token)
            round_.decide(decision)
        elif (decision := round_.await_decision()) and decision.report:
            self._reporter.say(leader.pointer(decision.headline, decision.report))
        if decision and decision.report:
            self._shared_report = decision.report
            if not own.snapshot.ended:
                told = Diagnosis(decision.verdict, stalled_for=decision.lasted, slow_for=decision.lasted)
                outline = Incident(Snapshot(stall=self._settings.stall), told)
                self._reporter.incidents.share(outline, os.path.basename(decision.report), decision.keeper == token)
            self._failure_is_told = any(event.out_of_memory for event in own.snapshot.history)
        return decision

    def _vote(self, round_: Round, decision: Decision, token: str, first: float) -> Agreement:
        """Agree to the round's decision unless this rank has moved, and learn whether all the others do."""
        tracker, reported = self._examiner.tracker, decision.place if decision.report else ""
        if token not in decision.end:
            return Agreement(True, reported)
        self._before_agreeing()
        still = policy.stands_still(self._examiner.case.assess().outline, tracker.timeline.now - first)
        try:
            agreed = round_.agree(decision, still)
        except OSError as error:
            self._complain(error)
            agreed = False
        if not decision.end[token] or tracker.root in decision.end[token]:
            return Agreement(True, reported, agreed)
        part = tuple(pid for pid in decision.end[token] if pid in tracker.processes)
        return Agreement(True, reported, agreed and bool(part), part)

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        self._examiner.observer.clock.advance()

    def _complain(self, error: OSError) -> None:
        self._reporter.complain(f"cannot reach the other ranks through {self._settings.out}: {error.strerror}")
