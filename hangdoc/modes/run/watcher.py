"""The separate process in which `hangdoc run` watches its job."""

import os
import select
import signal
from contextlib import ExitStack, suppress
from functools import partial
from typing import Literal

from hangdoc.capture.observer import Observer
from hangdoc.capture.output.streams import LogFile
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.linux import ancestor, deadline, procfs
from hangdoc.model.diagnosis import Incident
from hangdoc.modes.run import restarts
from hangdoc.modes.run.protocol import (
    ENDED_BY_HANGDOC,
    ENDING,
    ENDING_PART,
    GIVING_UP,
    INTERRUPTED,
    NEEDS_STATUS,
    OWN_STATUS,
    RESTART,
    SIGNALLED,
    Handover,
)
from hangdoc.modes.signatures import catalogue_for_watcher
from hangdoc.watch import gpu_release
from hangdoc.watch.alerts.alerts import Alerts
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Watch
from hangdoc.watch.mode import Mode
from hangdoc.watch.ranks.attendance import Attendance
from hangdoc.watch.recording.writer import Recorder
from hangdoc.watch.reporter import Reporter, take_over_streams
from hangdoc.watch.schedule import WatchSchedule
from hangdoc.watch.settings import Settings

TERMINATION_LOG = "/dev/termination-log"
LONGEST_TERMINATION_LOG = 4096
TIME_TO_REAP = 5.0


class RunMode(Mode):
    def __init__(self, tree: ProcessTree, reporter: Reporter, line: int, settings: Settings) -> None:
        super().__init__(tree, reporter)
        self._line, self._settings = line, settings
        self.last_ending: tuple[Incident, str] | None = None
        """The incident for which something was last ended, and how that went."""

    def pause(self, seconds: float) -> bool:
        """The supervisor writes to the line once the job has ended."""
        return not select.select([self._line], [], [], seconds)[0]

    def report(self, incident: Incident, ends: bool = False) -> None:
        self.reporter.report(incident, ends)
        if incident.diagnosis.verdict == "exited":
            self._leave_termination_log(incident)

    def about_to_end(self, whole: bool) -> None:
        os.write(self._line, ENDING if whole else ENDING_PART)

    def ended(self, whole: bool, outcome: str, incident: Incident) -> None:
        self.last_ending = incident, outcome
        if whole:
            self._leave_termination_log(incident)
        else:
            self.reporter.say(f"{outcome} The rest of the job goes on.")

    def _leave_termination_log(self, incident: Incident) -> None:
        """Write the file whose text Kubernetes shows as the reason why the container ended."""
        path = self._settings.termination_log or (TERMINATION_LOG if "KUBERNETES_SERVICE_HOST" in os.environ else None)
        if not path:
            return
        from hangdoc.report import text

        words = text.render(incident, colour=False).encode(errors="replace")[:LONGEST_TERMINATION_LOG]

        def write() -> None:
            with open(path, "wb") as file:
                file.write(words.decode(errors="ignore").encode())

        with suppress(OSError):
            deadline.within(deadline.READING, path, write)


def watch(handover: Handover, line: int, settings: Settings) -> None:
    """Watch the job until it has ended. `line` is the socket that leads to the supervisor."""
    if handover.ancestor:
        ancestor.connect(handover.ancestor)
    take_over_streams(settings.verbose)
    observer = _observer(handover, settings)
    reporter = Reporter(settings.out, observer.output.ignore)
    reporter.alerts = Alerts(settings, reporter.complain)
    ask_for_status = partial(os.write, line, NEEDS_STATUS)
    reporter.incidents.before_first_stall = ask_for_status
    mode = RunMode(observer.tree, reporter, line, settings)
    with ExitStack() as cleanup:
        recorder = None
        if settings.record and handover.recording is not None:
            recorder = Recorder(handover.recording, settings.record, settings.redact, reporter.complain)
            cleanup.callback(recorder.close)
        catalogue = catalogue_for_watcher(settings.signatures, reporter)
        examiner = Examiner(observer, settings, catalogue, recorder, tuple(handover.command))
        ranks = Attendance(examiner, reporter, lambda: mode.about_to_end(whole=False), ask_for_status)
        cleanup.callback(ranks.close)
        loop = Watch(examiner, WatchSchedule(settings.stall), mode, ranks, handover.orders)
        cleanup.callback(reporter.alerts.close)
        if loop.run():
            if ranks.has_peers:
                examiner.note_end(ENDED_BY_HANGDOC)
                ranks.leave()
            if observer.tree.is_alive():
                os.write(line, GIVING_UP)
            has_word = settings.restarts and select.select([line], [], [], TIME_TO_REAP)[0]
            word, how = os.read(line, 16) if has_word else b"", mode.last_ending[1] if mode.last_ending else ""
        else:
            word, how = os.read(line, 16), "The job ended with that part."
            own = int(word.rstrip(INTERRUPTED + SIGNALLED) or 0)
            if not own and SIGNALLED not in word:
                reporter.incidents.note_all("went on", "It finished with status 0.")
            if not loop.finish(own, _leftovers_to_report(own, word)).after_part:
                return
            os.write(line, ENDING)
        status = _status_of_tests(mode.last_ending[0]) if mode.last_ending else None
        if status:
            os.write(line, b"%s%03d" % (OWN_STATUS, status))
        attempt, future = None, f"Exit status {status or ENDED_BY_HANGDOC}."
        if settings.restarts and mode.last_ending:
            aftermath = _aftermath(examiner, mode.last_ending[0], word.endswith(SIGNALLED), ranks.has_peers)
            attempt = _attempt(mode.last_ending[0], handover.last_attempt)
            if reason := restarts.why_not(settings.restarts, handover.last_attempt, attempt, aftermath):
                attempt, future = None, f"It is not restarted: {reason}. {future}"
            else:
                future = f"Restart {attempt.restarts} of {settings.restarts} follows."
        reporter.say(f"{how} {future}")
        reporter.alerts.note_outcome(f"{how} {future}")
        if attempt:
            reporter.incidents.note("restarted", f"Restart {attempt.restarts} of {settings.restarts}.")
            os.write(line, RESTART + str(attempt).encode())


def _status_of_tests(incident: Incident) -> int | None:
    """Return pytest's status, if the job was ended when its tests were over. A failed test often leaves a thread."""
    stage = incident.diagnosis.stage
    return stage.status & 0xFF if stage and stage.status and not stage.is_worker else None


def _leftovers_to_report(status: int, word: bytes) -> Literal["none", "stuck", "any"]:
    """A job that has succeeded may mean to leave processes, and those of one that was told to stop may be saving."""
    if status == -signal.SIGKILL:
        return "any"
    if status in (0, -signal.SIGINT) or INTERRUPTED in word:
        return "none"
    return "stuck" if SIGNALLED in word else "any"


def _attempt(incident: Incident, last: restarts.Attempt) -> restarts.Attempt:
    from hangdoc.report.pace import pace_of

    pace = pace_of(incident)
    return restarts.Attempt(last.restarts + 1, incident.diagnosis.fingerprint, pace.step if pace else None)


def _aftermath(examiner: Examiner, incident: Incident, signalled: bool, has_peers: bool) -> restarts.Aftermath:
    observer, snapshot = examiner.observer, incident.snapshot
    holders = [process.pid for process in snapshot.processes if process.gpu.used_bytes]
    return restarts.Aftermath(
        signalled=signalled or any(event.text.startswith("KeyboardInterrupt") for event in snapshot.history),
        has_peers=has_peers,
        survivors=any(not stat.ended for stat in observer.tree.processes(whole=True)),
        gpu_is_free=not holders or gpu_release.is_free(observer.gpus, holders),
    )


def _observer(handover: Handover, settings: Settings) -> Observer:
    tree = ProcessTree(handover.job, adopter=os.getppid())
    observer = Observer(tree, settings.progress, settings.progress_file, handover.hook_pipe)
    for name, spool in handover.spools.items():
        observer.output.add(name, spool)
    for fd, offset in handover.files.items():
        name = procfs.link(f"/proc/self/fd/{fd}")
        with suppress(OSError):
            observer.output.add(name, LogFile(f"/proc/self/fd/{fd}", name), offset)
    return observer
