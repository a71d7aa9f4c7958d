"""The loop that watches one job in every mode: take its pulse, look when it is time, and do what the policy says."""

import math
import time
from contextlib import closing
from functools import partial
from typing import Literal

from hangdoc.model.diagnosis import Incident, Verdict
from hangdoc.watch import terminate
from hangdoc.watch.case import Step
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.hung_tests import HungTests
from hangdoc.watch.leftovers import LeftoverExaminer
from hangdoc.watch.mode import Mode
from hangdoc.watch.narration import Narrator
from hangdoc.watch.oom_notices import OomNotices
from hangdoc.watch.policy import Action
from hangdoc.watch.ranks.attendance import Attendance
from hangdoc.watch.schedule import Schedule

MOST_GLANCES = 8
"""How many looks in a row may be left out for a job that plainly works."""
MOST_NAPS = 3
"""The same for a job that the daemon keeps finding asleep. It is not hung, but may be polling for a lock file."""
WITH_PY_SPY = 2.0
"""A look costs about this many times the CPU that hangdoc itself spends on it."""


class Watch:
    def __init__(
        self, examiner: Examiner, schedule: Schedule, mode: Mode, ranks: Attendance | None = None, orders: int = -1
    ) -> None:
        """`ranks` is for a job that may be one rank of many, and must then ask the others before it acts.

        `orders` is the file that the pytest plugin reads, for a job that may have that.
        """
        self._examiner, self._tracker, self._settings = examiner, examiner.tracker, examiner.settings
        self._schedule, self._mode, self._ranks = schedule, mode, ranks
        self._notices = OomNotices(examiner.tracker, self._settings)
        self._narrator, self._tests = Narrator(examiner), HungTests(examiner, mode.reporter, orders)
        mode.reporter.incidents.variables = lambda: examiner.survey.variables
        self._glances = 0
        self._overdue: set[tuple[int, int]] = set()
        self._slowed: set[int] = set()
        self._rhythms_at_look: object = None
        self._verdict: Verdict = "unknown"
        self._stalled_for = 0.0

    def run(self) -> bool:
        """Watch until the mode says to stop, or until hangdoc has ended the job. Return whether it has."""
        pause = 0.0
        while self._pause(pause):
            try:
                if self._step():
                    return True
            except Exception as error:
                self._mode.failed(error)
            self._examiner.case.forget_assessment()
            self._mode.reporter.alerts.send_if_due()
            self._mode.stepped(self._verdict, self._stalled_for)
            pause = self._schedule.pause(self._examiner.observer.clock.advance())
        return False

    def finish(self, status: int | None, leftovers: Literal["none", "stuck", "any"] = "none") -> Action:
        """Deal with a job whose root has ended by itself. Only its parent knows the status.

        `leftovers` says which of the processes that it has left behind are a reason for a report.
        """
        self._examiner.note_end(status)
        step = self._examiner.decide()
        self._narrator.tell(step)
        if step.action.kind == "end job":
            terminate.end(self._examiner.observer, step.action, self._settings.grace)
        if step.action.after_part:
            self._mode.reporter.incidents.note_all(
                "ended", "The job ended with another part of it that hangdoc had ended."
            )
            return step.action
        # Only the job's parent knows its status for certain.
        self._mode.reporter.incidents.note_exit(status if self._settings.mode == "run" else None)
        owes_report = step.action.kind == "report"
        if self._ranks and status and self._ranks.has_peers:
            self._ranks.attend_last_round(owes_report, self._mode.report)
            owes_report = False
        if leftovers != "none" and self._see_to_leftovers(only_stuck=leftovers == "stuck" and not owes_report):
            return step.action
        if owes_report:
            self._mode.report(incident := self._examiner.incident())
            self._mode.reporter.alert(incident)
        return step.action

    def _pause(self, seconds: float) -> bool:
        """Wait until the next pulse, and meanwhile sample the stacks of a slow job. Return whether to go on."""
        end = time.monotonic() + seconds
        try:
            while (gap := self._examiner.next_sample_in()) < end - time.monotonic():
                if not self._mode.pause(gap):
                    return False
                self._examiner.sample_densely()
        except Exception as error:
            self._mode.failed(error)
        return self._mode.pause(max(0.0, end - time.monotonic()))

    def _see_to_leftovers(self, only_stuck: bool) -> bool:
        """Report what the job has left behind, and end what can never go on. Return whether there was a report."""
        examiner, reporter, left = self._examiner, self._mode.reporter, LeftoverExaminer(self._examiner)
        with closing(left.observer):
            try:
                found = left.find()
            except Exception as error:  # The job's own failure is still to be reported.
                reporter.complain(f"could not look at what the job has left behind: {error!r}")
                return False
            if not any(each.can_never_go_on or not only_stuck for each in found):
                return False
            examiner.note_leftovers(found)
            self._narrator.tell(step := examiner.decide())
            self._mode.report(incident := examiner.incident(action=step.action.why))
            reporter.alert(incident, step.action.ends)
            if step.action.ends:
                still = {each.pid for each in left.now() if each.can_never_go_on}.intersection(step.action.processes)
                doomed = [each for each in found if each.pid in still]
                ending = terminate.end_leftovers(left.observer, doomed, self._settings.grace)
                reporter.alerts.note_outcome(str(ending))
                self._mode.ended_leftovers(str(ending))
                reporter.incidents.note("ended", str(ending))
        return True

    def _step(self) -> bool:
        """Take a pulse, and look and act if that is due. Return whether the whole job was ended."""
        examiner, tracker = self._examiner, self._tracker
        examiner.pulse()
        examiner.sample_rarely()
        now, urgent = tracker.timeline.now, tracker.take_new_failure()
        overdue, known = tracker.overdue_steps(), self._overdue
        self._overdue, urgent = overdue, urgent or not overdue <= known
        slowed = tracker.slowed()
        self._slowed, urgent = slowed, urgent or not slowed <= self._slowed
        rhythms = tuple((pid, process.usage.rhythm) for pid, process in tracker.processes.items())
        must_look = self._notices.is_due() or bool(self._ranks and self._ranks.is_called())
        if not self._schedule.is_due(now, rhythms, urgent) and not must_look:
            # Only an unbroken series of samples shows a GPU to be idle. That matters for a quiet job or a server.
            main_rests = any(rhythm and not rhythm.main_busy for _, rhythm in rhythms)
            in_hand = examiner.case.in_hand
            if (in_hand and in_hand.has_any) or (self._verdict != "idle" and (self._stalled_for or main_rests)):
                examiner.sample_gpus()
            return False
        if not (urgent or must_look or overdue) and (sign := self._glance(rhythms == self._rhythms_at_look)):
            self._glances += 1
            self._schedule.looked(now, 0, math.inf, math.inf)
            self._narrator.tell_glance(sign, self._verdict, self._schedule.due_at)
            return False
        self._glances, self._rhythms_at_look, began = 0, rhythms, time.thread_time()
        if not examiner.look():
            return False
        cost = (time.thread_time() - began) * WITH_PY_SPY
        if notice := self._notices.take():
            self._mode.reporter.say(notice)
        return self._act(cost)

    def _act(self, cost: float) -> bool:
        """Do as the policy says, until it says to wait. Return whether the whole job was ended."""
        examiner, agreement = self._examiner, None
        incident: Incident | None = None
        while True:
            step = examiner.decide(self._ranks.standing() if self._ranks else "alone", agreement)
            action, agreement = step.action, None
            self._note(step, cost)
            if action.kind not in ("fail test", "end job", "end processes"):
                self._mode.reporter.incidents.follow(step.diagnosis, self._tracker.timeline.now)
            if action.kind == "look again":
                if self._ranks:
                    self._ranks.announce()
                examiner.capture(everything=self._settings.mode == "attach")
                if not (action.only_stacks or examiner.look()):
                    return False
            elif action.in_round and self._ranks:
                if not (agreement := self._ranks.attend()):
                    return False
            elif action.kind == "report":
                incident = examiner.incident(step.diagnosis if step.diagnosis.chain else None, action.why)
                self._mode.report(incident, ends=action.ends)
                self._mode.reporter.alert(incident, action.ends)
                self._tests.note_report(incident)
                if not (action.ends and examiner.look()):
                    return False
            elif action.kind == "fail test":
                if self._tests.fail(action, wake=partial(terminate.wake, examiner.observer, action)):
                    incident = None
            elif action.kind == "wait":
                if incident:
                    self._mode.reporter.say(f"hangdoc: the job is not ended after all: {action.why}.")
                    self._mode.reporter.alerts.note_outcome(f"It was not ended after all: {action.why}.")
                    self._mode.reporter.incidents.note("went on")
                return False
            else:
                return self._end(action, incident or examiner.incident())

    def _end(self, action: Action, incident: Incident) -> bool:
        whole = action.kind == "end job"
        self._mode.about_to_end(whole)
        self._tests.before_ending(action)
        ending = terminate.end(self._examiner.observer, action, self._settings.grace, self._tracker.gpu_memory())
        if not (whole or action.of_test):
            self._examiner.note_part_ended()
        self._mode.reporter.alerts.note_outcome(str(ending))
        self._mode.ended(whole, str(ending), incident)
        if whole:
            self._mode.reporter.incidents.note_all("ended", str(ending))
        self._mode.reporter.incidents.note("ended", str(ending))
        self._tests.after_ending(action)
        return whole

    def _note(self, step: Step, cost: float) -> None:
        self._verdict, self._stalled_for = step.diagnosis.verdict, step.diagnosis.stalled_for
        action, due_at = step.action, None
        if action.kind == "wait" or (action.kind == "report" and not action.ends):
            changes_in = math.inf if action.changes_in is None else action.changes_in
            verdict_changes_in = self._examiner.case.assess().changes_in
            self._schedule.looked(self._tracker.timeline.now, cost, verdict_changes_in, changes_in)
            due_at = self._schedule.due_at
        self._narrator.tell(step, due_at)

    def _glance(self, same_rhythm: bool) -> str:
        """Return the sign of life that makes a look needless, if there is one.

        Of several processes or requests any may be stuck, and only a look tells.
        """
        settings, examiner = self._settings, self._examiner
        if settings.mode == "attach" or settings.progress or settings.progress_file or len(self._tracker.processes) > 1:
            return ""
        if any(process.seen.clients for process in self._tracker.processes.values()):
            return ""
        if self._verdict == "working" and self._glances < MOST_GLANCES and examiner.glance():
            return "the main thread keeps being woken"
        steady = settings.mode == "watch" and same_rhythm and self._verdict in ("working", "idle")
        if steady and self._glances < MOST_NAPS and examiner.observer.naps(self._tracker.root):
            return "the main thread keeps sleeping and waking"
        return ""
