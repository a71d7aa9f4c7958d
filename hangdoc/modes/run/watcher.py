"""The process apart in which `hangdoc run` watches its job."""

import math
import os
import select
import time
from contextlib import suppress

from hangdoc.capture.output.streams import LogFile
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.linux import ancestor, procfs
from hangdoc.model.diagnosis import Incident
from hangdoc.modes.run.protocol import ENDED_BY_HANGDOC, ENDING, ENDING_PART, GIVING_UP, Handover
from hangdoc.track.tracker import Tracker
from hangdoc.watch import terminate
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import pulse_period
from hangdoc.watch.ranks.attendance import RankMonitor
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.settings import Settings

TERMINATION_LOG = "/dev/termination-log"
LONGEST_TERMINATION_LOG = 4096
IN_CONSEQUENCE = 3.0
"""A job that ends within this many seconds of one of its parts was ended with it."""


def watch(handover: Handover, line: int, settings: Settings) -> None:
    """`line` leads to the supervisor."""
    if handover.ancestor:
        ancestor.connect(handover.ancestor)
    root = procfs.stat(handover.job)
    family = ProcessTree(root.identity if root else procfs.Identity(handover.job, 0), adopter=os.getppid())
    tracker = Tracker(family, settings, handover.hook_pipe, tuple(handover.command))
    for name, spool in handover.spools.items():
        tracker.output.add(name, spool)
    for fd, offset in handover.files.items():
        with suppress(OSError):
            tracker.output.add(procfs.link(f"/proc/self/fd/{fd}"), LogFile(f"/proc/self/fd/{fd}"), offset)
    reporter = Reporter(settings, tracker.output.ignore)
    examiner = Examiner(tracker, Catalogue.for_user(settings.signatures))
    monitor = RankMonitor(examiner, settings, reporter, lambda: os.write(line, ENDING_PART))
    part_ended_at, others_matter, pause = -math.inf, True, 0.0
    while not select.select([line], [], [], pause)[0]:
        pause = pulse_period(settings)
        incident = monitor.tick_or_complain()
        if incident and incident.diagnosis.partial:
            os.write(line, ENDING_PART)
            others_matter = monitor.others_matter
            reporter.say(f"{monitor.end(incident)} The rest of the job goes on.")
            part_ended_at = time.monotonic()
        elif incident:
            os.write(line, ENDING)
            _leave_termination_log(incident, settings)
            reporter.say(f"{monitor.end(incident)} Exit status {ENDED_BY_HANGDOC}.")
            monitor.leave(ENDED_BY_HANGDOC)
            if family.is_alive():
                os.write(line, GIVING_UP)
            return
    status = int(os.read(line, 16) or 0)
    if time.monotonic() - part_ended_at < IN_CONSEQUENCE:
        os.write(line, ENDING)
        if not others_matter:
            terminate.end([family], settings.grace)
        reporter.say(f"The job ended with that part. Exit status {ENDED_BY_HANGDOC}.")
    elif status:
        monitor.ended_by_itself(status)
        if monitor.last_incident:
            _leave_termination_log(monitor.last_incident, settings)


def _leave_termination_log(incident: Incident, settings: Settings) -> None:
    """Kubernetes shows this file's text as the reason why the container ended."""
    if path := settings.termination_log or ("KUBERNETES_SERVICE_HOST" in os.environ and TERMINATION_LOG):
        from hangdoc.report import text

        words = text.render(incident, colour=False).encode(errors="replace")[:LONGEST_TERMINATION_LOG]
        with suppress(OSError), open(path, "wb") as file:
            file.write(words.decode(errors="ignore").encode())
