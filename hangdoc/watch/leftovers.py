"""Watch, for a few seconds, the processes that a job has left behind, until each has gone or can be judged."""

import time

from hangdoc.capture.leftover_tree import LeftoverTree
from hangdoc.capture.observer import Observer
from hangdoc.model.leftovers import Leftover
from hangdoc.model.look import NativeLook
from hangdoc.watch.examiner import Examiner

PATIENCE = 7.0
"""Seconds that leftovers get to go by themselves. A DataLoader's worker looks for its parent every 5 s."""
TIME_TO_CAPTURE = 5.0
"""Seconds beyond that after which no capture is begun."""
STALL = 1.0
"""It stands in for `--stall`, for which an exit cannot wait. Only a verdict that would hold at any counts."""
HEAD_START, POLL = 0.3, 0.1


class LeftoverExaminer(Examiner):
    def __init__(self, job: Examiner) -> None:
        """`job` is the examiner of the job, whose first process has ended."""
        self._tree = LeftoverTree(job.observer.tree)
        observer = Observer(self._tree, gpus=job.observer.gpus)
        super().__init__(observer, job.settings._replace(stall=STALL), job.case.catalogue)
        self.survey = job.survey  # The job's report needs their variables, to find secrets.

    def find(self) -> tuple[Leftover, ...]:
        """Return those that have stayed, as soon as all are stuck, and otherwise once they have had their time."""
        give_up_at = time.monotonic() + PATIENCE
        self._pause(HEAD_START)
        while found := self.now():
            if self._capture_suspects(give_up_at + TIME_TO_CAPTURE):
                found = self.now()
            if all(each.can_never_go_on or each.follows for each in found) or time.monotonic() >= give_up_at:
                break
            self._pause(min(STALL, give_up_at - time.monotonic()))
        return found

    def now(self) -> tuple[Leftover, ...]:
        """Look at them, with no probe, and return the verdict on each."""
        if not self._tree.is_alive():
            return ()
        look = self.observer.look()
        self.survey.note(each.process for each in look.processes)
        self._add(look)
        if not look.processes:
            return ()
        self.sample_gpus()
        self._read_reach()
        return tuple(each for each in self.case.assess().leftovers if each.pid not in self._tree.strays)

    def _capture_suspects(self, deadline: float) -> bool:
        """Capture the native stacks on which a verdict depends, and return whether there were any."""
        suspects = self.case.assess().leftovers_to_capture()
        for pid in suspects:
            if time.monotonic() >= deadline:
                self._add(NativeLook(pid, gaps=("No native stacks: the time allowed for leftovers ran out.",)))
            elif native := self.observer.native_stacks(pid):
                self._add(native)
        return bool(suspects)

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while self._tree.is_alive() and time.monotonic() < until:
            time.sleep(POLL)
