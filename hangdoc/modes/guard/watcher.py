"""The process apart that watches a job which has called `hangdoc.guard()`."""

import os
import sys
import time

from hangdoc.capture.process_tree import ProcessTree
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.linux import procfs
from hangdoc.linux.system_calls import PR_SET_NAME, prctl
from hangdoc.process_names import WATCHER_NAME
from hangdoc.track.tracker import Tracker
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Monitor, pulse_period
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.settings import Settings

UNCAUGHT = 1


def main() -> None:
    job, hook_pipe, stall, kill, out = sys.argv[1:]
    root = procfs.stat(int(job))
    if not root or os.fork():
        os._exit(0)
    prctl(PR_SET_NAME, WATCHER_NAME.encode())
    os.chdir("/")
    settings = Settings(stall=float(stall), kill=kill == "1", out=out)
    tracker = Tracker(ProcessTree(root.identity), settings, int(hook_pipe), procfs.command(root.pid))
    examiner = Examiner(tracker, Catalogue.for_user(()))
    print(os.getpid(), flush=True)
    sys.stdin.read()  # The job closes it once it has allowed this process to trace it.
    _watch(examiner, settings, Reporter(settings, tracker.output.ignore))


def _watch(examiner: Examiner, settings: Settings, reporter: Reporter) -> None:
    tracker, monitor = examiner.tracker, Monitor(examiner, settings, reporter)
    monitor.tells_of_threads = False
    while tracker.family.is_alive():
        if incident := monitor.tick_or_complain():
            reporter.say(str(monitor.end(incident)))
            if not incident.diagnosis.partial:
                return
        time.sleep(pulse_period(settings))
    _last_words(examiner, reporter)


def _last_words(examiner: Examiner, reporter: Reporter) -> None:
    """A failure that the job got past is no reason for a report, and one that it died of it has explained itself."""
    snapshot = examiner.tracker.last_snapshot()
    root = examiner.tracker.family.root.pid
    last = next((e for e in reversed(snapshot.history) if e.pid == root and e.kind in ("exception", "exit")), None)
    status = (UNCAUGHT if last.kind == "exception" else last.status) if last else None
    killed = any(kill.pid == root for kill in snapshot.kills)
    if (killed or status) and (incident := examiner.last_incident(None if killed else status)):
        if last and last.out_of_memory:
            reporter.say(f"hangdoc: {reporter.save(incident)}")
        else:
            reporter.report(incident)
