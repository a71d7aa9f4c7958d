"""One job's incidents on disk. A stall is saved once, and then brought up to date as more is known or done."""

from collections.abc import Callable, Iterable
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from hangdoc.linux import deadline
from hangdoc.model.diagnosis import ALARMING, Diagnosis, Incident
from hangdoc.model.errors import HangdocError
from hangdoc.model.outcome import Outcome, OutcomeKind
from hangdoc.watch.stalls import Reported, Stalls


class SavedIncidents:
    """The modules that write are imported on first use, so a healthy job's watcher stays small."""

    def __init__(self, out: str, owner: tuple[int, int] | None, complain: Callable[[str], None]) -> None:
        self._out, self._owner, self._complain = out, owner, complain
        self.variables: Callable[[], Iterable[tuple[str, str]]] = tuple
        """It returns the job's variables, whose secrets are kept out of what is added to an incident."""
        self.before_first_stall: Callable[[], object] | None = None
        self.stalls = Stalls()
        self.last: Reported | None = None
        self.has_new_verdict = False
        """Whether the last `save` began an incident, or changed its verdict."""

    def earlier(self, incident: Incident) -> Reported | None:
        """Return the incident that has already told of this one."""
        snapshot = incident.snapshot
        if incident.diagnosis.verdict != "exited":
            return self.stalls.showing(incident.diagnosis)
        # A job that stalled as it exited on a lack of memory, and has got out at last, has not failed a second time.
        if not self.last or snapshot.leftovers or any(process.rank is not None for process in snapshot.processes):
            return None
        before = self.last.incident
        failures, known = (sum(event.is_failure for event in each.oom) for each in (snapshot, before.snapshot))
        return self.last if any(each.what == "exited" for each in before.outcome) and 0 < failures <= known else None

    def save(self, incident: Incident, ends: bool = False) -> tuple[Incident, str]:
        """Save an incident, in the place of an earlier one of the same stall. `ends` says that an ending follows.

        Return it with its outcome so far, and a line that says where it went or why it could not.
        """
        from hangdoc.report import outcome

        verdict, reported = incident.diagnosis.verdict, self.earlier(incident)
        self.has_new_verdict = not reported or reported.incident.diagnosis.verdict != verdict
        if reported and reported.folder and verdict == "exited":
            return incident, f"Report: {reported.folder / 'report.md'}"  # That one has the stacks too.
        if reported:
            self._catch_up(reported)
            reported.incident, reported.is_ours = replace(incident, outcome=reported.incident.outcome), True
        self.last = reported = reported or self._begin(incident)
        self._append(reported, "reported", outcome.intention(incident, ends))
        problem = self._write(reported, may_be_new=True)
        where = f"Report: {reported.folder / 'report.md'}" if reported.folder else f"No report was saved: {problem}."
        return reported.incident, where

    def note(self, what: OutcomeKind, detail: str = "") -> None:
        """Add to the outcome of the incident that was last reported, on disk too. Its stall is then over."""
        if self.last and (what != "went on" or self.last in self.stalls.open):
            self._close(self.last, what, detail)

    def note_all(self, what: OutcomeKind, detail: str = "") -> None:
        """Add to the outcome of every incident that is still open, since the job is over."""
        for reported in list(self.stalls.open):
            self._close(reported, what, detail)

    def note_exit(self, status: int | None) -> None:
        if self.stalls.open:
            from hangdoc.report.summary import how_it_ended

            self.note_all("exited", f"The job {how_it_ended(status)}. hangdoc did not end it.")

    def follow(self, diagnosis: Diagnosis, now: float) -> None:
        """Take the verdict of a look, and note which stalls the job has got over."""
        for reported in self.stalls.follow(diagnosis, now):
            self._close(reported, "went on", ago=diagnosis.stalled_for)

    def share(self, outline: Incident, name: str, is_ours: bool) -> None:
        """Take note of the folder in which a round of the ranks has saved an incident, of which `outline` is known.

        Any rank may lead the next round, and then brings it up to date. `is_ours` says who does so until then.
        """
        folder = Path(self._out, name)
        self.last = next((each for each in self.stalls.open if each.folder == folder), None) or self._begin(outline)
        self.last.folder, self.last.is_ours, self.last.is_behind = folder, is_ours, True

    def _begin(self, incident: Incident) -> Reported:
        from hangdoc.report import outcome

        now = self.stalls.now
        reported = Reported(incident, now - outcome.lasted(incident.diagnosis), now, now)
        if incident.diagnosis.verdict in (*ALARMING, "slow"):
            self.stalls.open.append(reported)
            if self.before_first_stall:
                self.before_first_stall()
                self.before_first_stall = None
        return reported

    def _catch_up(self, reported: Reported) -> None:
        """Read what another rank may have saved. If that cannot be read, a later report gets a folder of its own."""
        from hangdoc.report import store

        if reported.is_behind and reported.folder:
            try:
                reported.incident = deadline.within(deadline.WRITING, self._out, partial(store.load, reported.folder))
            except (HangdocError, OSError):
                reported.folder = None
        reported.is_behind = False

    def _close(self, reported: Reported, what: OutcomeKind, detail: str = "", ago: float = 0.0) -> None:
        from hangdoc.report import secrets

        if reported in self.stalls.open:
            self.stalls.open.remove(reported)
        if not reported.is_ours:
            return
        self._catch_up(reported)
        if reported.incident.redacted:
            detail = secrets.Scrubber(secrets.secret_values(self.variables()))(detail)
        if self._append(reported, what, detail, ago):
            self._write(reported, may_be_new=False)

    def _append(self, reported: Reported, what: OutcomeKind, detail: str, ago: float = 0.0) -> bool:
        """Return whether this is new. `ago` gives the seconds since the stall was over."""
        from hangdoc.report import outcome

        incident, so_far = reported.incident, reported.incident.outcome
        if so_far and (so_far[-1].what, so_far[-1].detail) == (what, detail):
            return False
        until = reported.seen_at if incident.diagnosis.verdict == "slow" else self.stalls.now - ago
        lost = max((until - reported.began) * outcome.share_lost(incident), outcome.seconds_lost(incident))
        when = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        reported.incident = replace(incident, outcome=(*so_far, Outcome(what, when, detail, round(lost, 1))))
        return True

    def _write(self, reported: Reported, may_be_new: bool) -> str:
        """Write the incident, and return why that failed if it did. Only a new report brings back a pruned one."""
        from hangdoc.report import store

        try:
            if reported.folder:
                reported.folder = store.update(reported.incident, reported.folder, self._owner, deadline.WRITING)
            if may_be_new and not reported.folder:
                reported.folder = store.save(reported.incident, Path(self._out), self._owner, deadline.WRITING)
        except HangdocError as error:
            if reported.folder:
                self._complain(f"the report was not brought up to date: {error}")
            return str(error)
        return ""
