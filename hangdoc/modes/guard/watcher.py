"""The separate process that watches a job which has called `hangdoc.guard()`."""

import os
import sys

from hangdoc.capture.observer import Observer
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.linux import procfs
from hangdoc.linux.process_names import WATCHER_NAME
from hangdoc.linux.system_calls import PR_SET_NAME, prctl
from hangdoc.model.diagnosis import Incident
from hangdoc.model.snapshot import Event, Snapshot
from hangdoc.modes.signatures import catalogue_for_watcher
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Watch
from hangdoc.watch.mode import Mode
from hangdoc.watch.reporter import Reporter, take_over_streams
from hangdoc.watch.schedule import WatchSchedule
from hangdoc.watch.settings import Settings

UNCAUGHT = 1
"""The status with which Python exits after an uncaught exception."""


class GuardMode(Mode):
    def report(self, incident: Incident, ends: bool = False) -> None:
        last = _last_exit(incident.snapshot, self.tree.root.pid)
        if incident.diagnosis.verdict == "exited" and last and last.out_of_memory:
            # The job has explained this failure itself.
            self.reporter.say(f"hangdoc: {self.reporter.incidents.save(incident)[1]}")
        else:
            self.reporter.report(incident, ends)


def main() -> None:
    job, hook_pipe, stall, kill, out = sys.argv[1:]
    root = procfs.stat(int(job))
    if not root or os.fork():
        os._exit(0)
    prctl(PR_SET_NAME, WATCHER_NAME.encode())
    os.chdir("/")
    settings = Settings("guard", float(stall), kill=kill == "1", out=out)
    take_over_streams(verbose=0)
    observer = Observer(ProcessTree(root.identity), hook_pipe=int(hook_pipe))
    reporter = Reporter(out, observer.output.ignore)
    examiner = Examiner(observer, settings, catalogue_for_watcher((), reporter), command=procfs.command(root.pid))
    print(os.getpid(), flush=True)
    sys.stdin.read()  # The job closes it once it has allowed this process to trace it.
    loop = Watch(examiner, WatchSchedule(settings.stall), GuardMode(observer.tree, reporter))
    if not loop.run():
        examiner.note_end(None)
        loop.finish(_likely_status(examiner.tracker.snapshot(), root.pid))


def _last_exit(snapshot: Snapshot, root: int) -> Event | None:
    return next((e for e in reversed(snapshot.history) if e.pid == root and e.kind in ("exception", "exit")), None)


def _likely_status(snapshot: Snapshot, root: int) -> int | None:
    """Return the job's exit status as its own records tell it, since this process is not its parent."""
    if any(kill.pid == root for kill in snapshot.kills):
        return None
    last = _last_exit(snapshot, root)
    if not last:
        return 0
    return UNCAUGHT if last.kind == "exception" else last.status or 0
