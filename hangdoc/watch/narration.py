"""Log each look for `-v`: what moved, the verdict and its rule, the Action, and when the next look is due."""

import logging

from hangdoc.diagnose.threads.job import Job
from hangdoc.diagnose.threads.words import who
from hangdoc.watch.case import Step
from hangdoc.watch.examiner import Examiner

MOST_NAMED = 4

logger = logging.getLogger(__name__)


class Narrator:
    def __init__(self, examiner: Examiner) -> None:
        self._examiner = examiner

    def tell(self, step: Step, due_at: float | None = None) -> None:
        """Log one decision. `due_at` is when the next look is due, unless the Action itself leads to one."""
        if not logger.isEnabledFor(logging.INFO):
            return
        diagnosis, action, parts = step.diagnosis, step.action, []
        if diagnosis.verdict != "exited":
            parts.append(_what_moved(self._examiner.case.assess().job))
        quiet = f", quiet for {diagnosis.stalled_for:.1f} s" if diagnosis.stalled_for else ""
        reason = f" ({diagnosis.reason})" if diagnosis.reason else ""
        parts.append(f"verdict: {diagnosis.verdict}{quiet}{reason}")
        if diagnosis.rule:
            parts.append(f"rule: {diagnosis.rule}" + (f", for {diagnosis.fault}" if diagnosis.fault else ""))
        parts.append(f"action: {action}")
        self._log(parts, due_at)

    def tell_glance(self, sign: str, verdict: str, due_at: float) -> None:
        if logger.isEnabledFor(logging.INFO):
            self._log([sign, f"verdict: {verdict}", "action: wait"], due_at)

    def _log(self, parts: list[str], due_at: float | None) -> None:
        from hangdoc.report import secrets, summary

        examiner = self._examiner
        now = examiner.tracker.timeline.now
        if due_at is not None and due_at < float("inf"):
            parts.append(f"next look in {max(0.0, due_at - now):.1f} s")
        text = "; ".join(parts)
        if examiner.settings.redact:  # The names of threads are the job's.
            text = secrets.Scrubber(secrets.secret_values(examiner.survey.variables))(text)
        logger.info("pid %d at %.1f s: %s", examiner.tracker.root, now, summary.plain(text))


def _what_moved(job: Job) -> str:
    if job.snapshot.since_last_look is None:
        return "first look"
    moved = [node for node in job.nodes if node.last_progress == 0]
    named = []
    for node in moved[:MOST_NAMED]:
        named.append(f"{who(job, node)} {'computed' if node.thread.activity.computed == 0 else 'moved'}")
    if len(moved) > MOST_NAMED:
        named.append(f"{len(moved) - MOST_NAMED} more did")
    return ", ".join(named) or "nothing moved"
