"""List the jobs that the daemon watches, with their verdicts. Only root sees other users' jobs."""

import argparse
import os
import pwd

from hangdoc.formats.units import format_duration, format_rate
from hangdoc.model.errors import HangdocError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="what to print (default: text)")


def execute(arguments: argparse.Namespace) -> int:
    import msgspec

    from hangdoc.modes.daemon import status
    from hangdoc.report.summary import plain

    daemons = status.running()
    if not daemons:
        raise HangdocError("no daemon is running; start one with `hangdoc watch`")
    jobs = [job for daemon in daemons for job in daemon.jobs if os.geteuid() in (0, job.user)]
    if arguments.format == "json":
        print(msgspec.json.encode({"jobs": jobs}).decode())
        return 0
    rows = [("PID", "USER", "VERDICT", "QUIET FOR", "PROCESSES", "OOM SOURCES", "STEP", "RATE", "REQUESTS", "JOB")]
    for job in jobs:
        facts = (job.pid, _name(job.user), job.verdict, format_duration(job.stalled_for), job.processes)
        pace = (str(job.step), format_rate(job.rate)) if job.rate else ("-", "-")
        oldest = f", up to {format_duration(job.oldest_request_seconds or 0)}" if job.requests else ""
        requests = "-" if job.requests is None else f"{job.requests}{oldest}"
        rows.append((*map(str, facts), ",".join(job.sources), *pace, requests, plain(job.name)))  # type: ignore[arg-type]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows)
    print("\n".join(lines) if jobs else "The daemon is running, and watches no job.")
    return 0


def _name(user: int) -> str:
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return str(user)
