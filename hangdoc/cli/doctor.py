"""Really capture a small deadlocked child, or the job PID, and say what works and how to mend what does not."""

import argparse

from hangdoc.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pid", nargs="?", type=options.process_id, metavar="PID")
    parser.add_argument("--out", metavar="DIR", help=f"the reports folder to check (default: ./{options.DEFAULTS.out})")


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc.modes import doctor
    from hangdoc.report.summary import plain

    abilities = doctor.examine(arguments.pid, options.settings(arguments))
    for ability in abilities:
        print(f"{ability.state:5} {ability.name:16} {plain(ability.detail)}")
    return int(any(ability.state == "FAIL" for ability in abilities))
