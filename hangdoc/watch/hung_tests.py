"""Tell the pytest plugin why a test is to fail, and keep the results of a run that has to be ended."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from hangdoc.linux import deadline, procfs
from hangdoc.model.diagnosis import Incident
from hangdoc.model.test_runs import Result, Stage
from hangdoc.watch import github_step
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
        self._hung: Stage | None = None
        """The stage that is being failed or ended."""
        self._unwritten: list[tuple[procfs.Identity, Stage, list[Result]]] = []

    def note_report(self, incident: Incident) -> None:
        if stage := incident.diagnosis.stage:
            from hangdoc.report import text

            folder = self._reporter.folder
            where = f"\nReport: {folder / 'report.md'}" if folder else ""
            self._messages[stage.pid] = github_step.as_text(text.of_test(incident) + where)

    def fail(self, action: Action, wake: Callable[[], None]) -> bool:
        """Carry out the policy's `fail test`, and return whether the test has woken. `wake` signals it."""
        process = self._examiner.tracker.processes[action.processes[0]]
        self._hung = stage = process.stage
        assert stage
        self._order(stage, ends=False)
        wake()
        give_up_at = time.monotonic() + TIME_TO_WAKE
        while process.stage == stage and time.monotonic() < give_up_at:
            time.sleep(POLL)
            self._examiner.read_stages()
        if process.stage == stage:
            return False
        if not stage.wakes:
            self._note_failure(stage)
        self._hung = None
        return True

    def before_ending(self, action: Action) -> None:
        """Read the results of the stuck run and of those around it, since pytest writes them only when it finishes."""
        observer = self._examiner.observer
        if not observer.test_runs.headers:
            return
        assessment = self._examiner.case.assess()
        self._hung = hung = self._hung or assessment.outline.stage
        if not hung:
            return
        if action.of_test:
            self._order(hung, ends=True)
        outcome = "failed" if hung.phase == "call" else "error"
        name = hung.test if hung.phase != "report" else ""
        own = Result(name or "pytest", outcome, assessment.outline.stalled_for, self._messages.get(hung.pid, ""))
        processes = filter(None, map(assessment.job.processes.get, assessment.job.lineage(hung.pid)))
        self._unwritten = [
            (observer.processes[stage.pid].identity, stage, [*observer.test_runs.results(stage.pid), own])
            for process in processes
            if (stage := process.stage) and not stage.is_worker and stage.status is None
        ]

    def after_ending(self, action: Action) -> None:
        hung, unwritten, self._hung, self._unwritten = self._hung, self._unwritten, None, []
        if hung and hung.test and action.of_test:
            self._note_failure(hung)
        for process, stage, results in unwritten:
            if hung and not procfs.alive(process):
                self._keep(stage, results, results[-1].text if hung.can_fail or hung.wakes else "")

    def _order(self, stage: Stage, ends: bool) -> None:
        text = self._messages.get(stage.pid, "")
        fields = {"pid": stage.pid, "serial": stage.serial, "test": stage.test, "text": text, "ends": ends}
        os.write(self._orders, f"{fields!a}\n".encode())

    def _note_failure(self, stage: Stage) -> None:
        self._reporter.incidents.note("failed a test", stage.test)
        self._reporter.alerts.note_outcome("The test was failed, and the others go on.")

    def _keep(self, stage: Stage, results: list[Result], unshown: str) -> None:
        """Say what pytest has had no chance to. `unshown` is the diagnosis, where that was left for pytest to show."""
        from hangdoc.report import junit

        if unshown:
            self._reporter.say(f"\n{unshown}\n\nThe test could not be woken, so the run was ended.")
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
