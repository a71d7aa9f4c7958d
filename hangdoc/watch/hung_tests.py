"""Tell the pytest plugin why a test is to fail, and keep the results of a run that has to be ended."""

import os
import time
from pathlib import Path

from hangdoc.linux import deadline, procfs
from hangdoc.model.diagnosis import Diagnosis
from hangdoc.model.test_runs import Result, Stage
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.policy import Action
from hangdoc.watch.reporter import Reporter

TIME_TO_WAKE, POLL = 5.0, 0.03
"""Seconds that a test is given to run the plugin's handler. One in a compiled call may never do so."""


class HungTests:
    def __init__(self, examiner: Examiner, reporter: Reporter, orders: int) -> None:
        """`orders` is the descriptor of the file that the plugin reads."""
        self._examiner, self._reporter, self._orders = examiner, reporter, orders
        self._messages: dict[int, str] = {}
        """For each process that runs pytest, the diagnosis of its latest hang."""
        self._unwritten: list[tuple[procfs.Identity, Stage, list[Result]]] = []

    def note_diagnosis(self, stage: Stage, message: str) -> None:
        self._messages[stage.pid] = message

    def order(self, stage: Stage, ends: bool = False) -> None:
        text = self._messages.get(stage.pid, "")
        fields = {"pid": stage.pid, "serial": stage.serial, "test": stage.test, "text": text, "ends": ends}
        os.write(self._orders, f"{fields!a}\n".encode())

    def has_woken(self, stage: Stage) -> bool:
        """Wait for a test that has been signalled to move on from this stage, and return whether it has."""
        give_up_at, process = time.monotonic() + TIME_TO_WAKE, self._examiner.tracker.processes[stage.pid]
        while process.stage == stage and time.monotonic() < give_up_at:
            time.sleep(POLL)
            self._examiner.read_stages()
        return process.stage != stage

    def before_ending(self, diagnosis: Diagnosis, action: Action) -> None:
        """Read the results of the stuck run and of those around it, since pytest writes them only when it finishes."""
        if not (hung := diagnosis.stage):
            return
        if action.of_test:
            self.order(hung, ends=True)
        outcome = "failed" if hung.phase == "call" else "error"
        own = Result(hung.test or "pytest", outcome, diagnosis.stalled_for, self._messages.get(hung.pid, ""))
        observer, job = self._examiner.observer, self._examiner.case.assess().job
        stages = (job.processes[pid].stage for pid in job.lineage(hung.pid) if pid in job.processes)
        self._unwritten = [
            (observer.processes[stage.pid].identity, stage, [*observer.test_runs.results(stage.pid), own])
            for stage in stages
            if stage and not stage.is_worker and stage.status is None
        ]

    def after_ending(self) -> None:
        from hangdoc.report import junit

        unwritten, self._unwritten = self._unwritten, []
        for process, stage, results in unwritten:
            if procfs.alive(process):
                continue
            self._reporter.say("\n".join(junit.summary(results)))
            if stage.junit:
                self._reporter.say(self._write(Path(stage.junit), junit.render(results, stage.junit_prefix)))

    @staticmethod
    def _write(path: Path, xml: bytes) -> str:
        def write() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(xml)

        try:
            deadline.within(deadline.WRITING, str(path), write)
        except OSError as error:
            return f"They could not be written to {path}: {error.strerror or error}."
        return f"JUnit file: {path}"
