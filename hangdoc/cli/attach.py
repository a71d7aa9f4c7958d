"""Look at a running job now and print the diagnosis. Exit status 3 means stalled, and 4 hung or deadlocked."""

import argparse
import atexit
import gc
import sys
from contextlib import ExitStack

from hangdoc.cli import options

OBJECTS_BETWEEN_COLLECTIONS = 200_000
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
    # Most of what a short command allocates is modules and patterns, which the collector would walk in vain.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    from concurrent.futures import ThreadPoolExecutor, wait

    from hangdoc.diagnose.matching.catalogue import Catalogue
    from hangdoc.model.diagnosis import Incident
    from hangdoc.modes import attach
    from hangdoc.report import formats, text
    from hangdoc.watch.recording import file as recording
    from hangdoc.watch.recording.writer import Recorder
    from hangdoc.watch.reporter import WRITE_DEADLINE, Reporter, take_over_streams

    settings = options.settings(arguments, options.DEFAULTS._replace(stall=3.0, kill=False))
    if settings.kill_after is not None and not settings.kill:
        arguments.parser.error("--kill-after needs --kill")
    catalogue, tree = Catalogue.for_user(settings.signatures), attach.tree_of(arguments.pid)
    reporter, notes, printing = Reporter(settings.out), [], []
    take_over_streams(settings.verbose)

    def show(incident: Incident, ends: bool) -> None:
        if incident.diagnosis.verdict in STATUS or arguments.out:
            incident, where = reporter.incidents.save(incident, ends)
            notes.append(where)
        if arguments.format == "brief":
            return  # It is printed once it can say what was done.
        if arguments.format == "text" and reporter.folder and incident.diagnosis.verdict in STATUS:
            page = text.short(incident, text.wants_colour(1))
        else:
            page = formats.render(incident, arguments.format, text.wants_colour(1))
        # A reader that is slow or gone, or a dead disk behind standard output, must not keep a hung job alive.
        printing.append(printer.submit(lambda: print(page, end="", flush=True)))
        wait(printing, WRITE_DEADLINE)

    with ThreadPoolExecutor(1) as printer, ExitStack() as cleanup:
        recorder = None
        if settings.record:
            recorder = Recorder(recording.create(settings.record), settings.record, settings.redact, reporter.complain)
            cleanup.callback(recorder.close)
        incident, outcome = attach.examine(tree, settings, catalogue, show, recorder, reporter)
    if arguments.format == "brief":
        latest = reporter.incidents.last.incident if reporter.incidents.last else incident
        print(formats.render(latest, "brief", folder=reporter.folder), end="", flush=True)
    else:
        printing[0].result()
    if note := "\n".join([*notes, outcome]).strip():
        print(f"\n{note}" if arguments.format == "text" else note, file=sys.stderr)
    verdict = incident.diagnosis.verdict
    if (denial := attach.denial(incident)) and verdict not in ("hung", "deadlocked"):
        print(f"hangdoc: {denial}", file=sys.stderr)
        return 1
    return STATUS.get(verdict, 0)
