"""Look at a running job now and print the diagnosis. Exit status 3 means stalled, and 4 hung or deadlocked."""

import argparse
import sys
from contextlib import closing

from hangdoc.cli import options

STATUS = {"stalled": 3, "hung": 4, "deadlocked": 4}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pid", type=options.process_id, metavar="PID")
    text = "how long to observe; 0 is a single look, which never ends a job (default: 3s)"
    parser.add_argument("--stall", type=options.duration, metavar="DURATION", help=text)
    parser.add_argument("--kill", action="store_true", default=None, help="end the job if it is hung or deadlocked")
    options.add_watching(parser)
    options.add_logs(parser)
    options.add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc.diagnose.matching.catalogue import Catalogue
    from hangdoc.modes import attach
    from hangdoc.report import formats, text
    from hangdoc.track.tracker import Tracker
    from hangdoc.watch import loop
    from hangdoc.watch.examiner import Examiner
    from hangdoc.watch.reporter import Reporter

    settings = options.settings(arguments, options.DEFAULTS._replace(stall=3.0, kill=False))
    if settings.kill_after is not None and not settings.kill:
        arguments.parser.error("--kill-after needs --kill")
    catalogue = Catalogue.for_user(settings.signatures)
    with closing(Tracker(attach.tree_of(arguments.pid), settings)) as tracker:
        examiner, reporter = Examiner(tracker, catalogue), Reporter(settings, tracker.output.ignore)
        incident = attach.observe(examiner, settings)
        verdict = incident.diagnosis.verdict
        notes = [reporter.save(incident)] if verdict in STATUS or arguments.out else []
        try:
            print(formats.render(incident, arguments.format, text.wants_colour(1)), end="", flush=True)
        finally:
            if loop.calls_for_ending(incident.diagnosis, settings):
                notes.append(str(loop.end_stuck(examiner, incident.diagnosis, settings.grace)))
    if notes:
        print("\n" * (arguments.format == "text") + " ".join(notes), file=sys.stderr)
    if (denial := attach.denial(incident)) and verdict not in ("hung", "deadlocked"):
        print(f"hangdoc: {denial}", file=sys.stderr)
        return 1
    return STATUS.get(verdict, 0)
