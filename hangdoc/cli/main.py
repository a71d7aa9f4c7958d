"""The `hangdoc` command: picks the subcommand, and turns a known failure into a message and an exit status."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from hangdoc import __version__
from hangdoc.cli.examples import EXAMPLES
from hangdoc.model.errors import HangdocError

# Each is a module here with `configure(parser)` and `execute(arguments)`, which imports what it needs only when run.
COMMANDS = {
    "run": "start a job, and end it if it hangs",
    "attach": "diagnose a running job now",
    "watch": "the daemon: watch given processes, or every TensorFlow job",
    "status": "list the jobs that the daemon watches",
    "analyze": "diagnose logs, pasted stacks, core files and saved incidents",
    "report": "print an incident, ready to paste into an issue",
    "doctor": "say what can be captured on this machine",
    "gdb-script": "print the path of the script for plain gdb",
    "completion": "print a shell's completion script",
    "signatures": "list, show and check signatures",
}
FAILURE, BAD_USAGE, RUN_FAILURE = 1, 2, 125


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # Each new option makes a formatter. Without a width that would import shutil, which delays every job.
        super().__init__(formatter_class=partial(argparse.HelpFormatter, width=80), **options)

    def format_help(self) -> str:
        self.formatter_class = ExamplesAsWritten
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        # Under `run`, the low statuses are the job's.
        status = RUN_FAILURE if self.prog.endswith(" run") else BAD_USAGE
        self.exit(status, f"{self.prog}: {message}; see `{self.prog} --help`\n")

    def parse_known_args(self, args=None, namespace=None):  # type: ignore[no-untyped-def]
        known, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognised arguments: {' '.join(unknown)}")
        return known, unknown


class ExamplesAsWritten(argparse.HelpFormatter):
    """Wraps a description as usual, and leaves the lines of the examples as they are."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return text if text.startswith("examples:") else super()._fill_text(text, width, indent)


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    parser = Parser(
        prog="hangdoc",
        description="Notices when a Python job hangs, says why, and ends it.",
        epilog="Start with `hangdoc run -- python train.py`. `hangdoc COMMAND --help` has more examples.",
    )
    parser.add_argument("--version", action="version", version=f"hangdoc {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        if only in (None, name):
            module = import_module(f"hangdoc.cli.{name.replace('-', '_')}")
            command = commands.add_parser(name, help=summary, description=module.__doc__, allow_abbrev=False)
            examples = "".join(f"\n  {line}\n      {does}" for line, does in EXAMPLES[name].items())
            command.epilog = f"examples:{examples}"
            command.set_defaults(execute=module.execute, parser=command)
            module.configure(command)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    arguments = build_parser(words[0] if words and words[0] in COMMANDS else None).parse_args(words)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        status: int = arguments.execute(arguments)
        if sys.stdout:
            sys.stdout.flush()
        return status
    except HangdocError as error:
        print(f"hangdoc: {error}", file=sys.stderr)
        return getattr(error, "status", RUN_FAILURE if arguments.subcommand == "run" else FAILURE)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"hangdoc: {error.filename or 'the system refused'}: {error.strerror}", file=sys.stderr)
        return RUN_FAILURE if arguments.subcommand == "run" else FAILURE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
