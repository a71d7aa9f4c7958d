"""Diagnose logs, pasted stacks, core files and incident folders, or replay a recording. `-` is standard input."""

import argparse
import sys

from hangdoc.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="several are read as parts of one job")
    parser.add_argument("--out", metavar="DIR", help="also save the result as an incident in this folder")
    options.add_format(parser)
    options.add_signatures(parser)
    options.add_redaction(parser)
    options.add_source(parser)


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc import api
    from hangdoc.report import formats, text

    settings = options.settings(arguments)
    incident = api.analyze(*arguments.paths, signatures=settings.signatures, redact=settings.redact)
    incident = incident if settings.source else incident.without_source()
    folder = None
    try:
        folder = api.save(incident, arguments.out) if arguments.out else None
    finally:  # A folder that cannot be written must not cost the diagnosis.
        print(formats.render(incident, arguments.format, text.wants_colour(1), folder), end="", flush=True)
    if folder:
        print(f"Report: {folder / 'report.md'}", file=sys.stderr)
    return 0
