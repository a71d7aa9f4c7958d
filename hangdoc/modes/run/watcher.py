"""The separate process in which `hangdoc run` watches its job."""

import os
import select
from contextlib import ExitStack, suppress

from hangdoc import deadline
from hangdoc.capture.observer import Observer
from hangdoc.capture.output.streams import LogFile
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.linux import ancestor, procfs
from hangdoc.model.diagnosis import Incident
from hangdoc.modes.run.protocol import ENDED_BY_HANGDOC, ENDING, ENDING_PART, GIVING_UP, Handover
from hangdoc.modes.signatures import catalogue_for_watcher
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


class RunMode(Mode):
    def __init__(self, tree: ProcessTree, reporter: Reporter, line: int, settings: Settings) -> None:
        super().__init__(tree, reporter)
        self._line, self._settings = line, settings

    def pause(self, seconds: float) -> bool:
        """The supervisor writes to the line once the job has ended."""
        return not select.select([self._line], [], [], seconds)[0]

    def report(self, incident: Incident, ends: bool = False) -> None:
        self.reporter.report(incident)
        if incident.diagnosis.verdict == "exited":
            self._leave_termination_log(incident)

    def about_to_end(self, whole: bool) -> None:
        os.write(self._line, ENDING if whole else ENDING_PART)

    def ended(self, whole: bool, outcome: str, incident: Incident) -> None:
        if whole:
            self._leave_termination_log(incident)
            self.reporter.say(f"{outcome} Exit status {ENDED_BY_HANGDOC}.")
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
    mode = RunMode(observer.tree, reporter, line, settings)
    with ExitStack() as cleanup:
        recorder = None
        if settings.record and handover.recording is not None:
            recorder = Recorder(handover.recording, settings.record, settings.redact, reporter.complain)
            cleanup.callback(recorder.close)
        catalogue = catalogue_for_watcher(settings.signatures, reporter)
        examiner = Examiner(observer, settings, catalogue, recorder, tuple(handover.command))
        ranks = Attendance(examiner, reporter, lambda: mode.about_to_end(whole=False))
        loop = Watch(examiner, WatchSchedule(settings.stall), mode, ranks)
        if loop.run():
            if ranks.has_peers:
                examiner.note_end(ENDED_BY_HANGDOC)
                ranks.leave()
            if observer.tree.is_alive():
                os.write(line, GIVING_UP)
        elif loop.finish(status=int(os.read(line, 16) or 0)).after_part:
            os.write(line, ENDING)
            reporter.say(f"The job ended with that part. Exit status {ENDED_BY_HANGDOC}.")


def _observer(handover: Handover, settings: Settings) -> Observer:
    root = procfs.stat(handover.job)
    tree = ProcessTree(root.identity if root else procfs.Identity(handover.job, 0), adopter=os.getppid())
    observer = Observer(tree, settings.progress, settings.progress_file, handover.hook_pipe)
    for name, spool in handover.spools.items():
        observer.output.add(name, spool)
    for fd, offset in handover.files.items():
        name = procfs.link(f"/proc/self/fd/{fd}")
        with suppress(OSError):
            observer.output.add(name, LogFile(f"/proc/self/fd/{fd}", name), offset)
    return observer
