"""The options that several commands share."""

import argparse
from typing import Any

from hangdoc.formats.units import parse_duration
from hangdoc.watch.settings import Settings

FORMATS = ("text", "brief", "json", "markdown", "html")
DEFAULTS = Settings()


def duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def duration_or_auto(text: str) -> float | str:
    return text if text == "auto" else duration(text)


def positive_duration(text: str) -> float:
    if not (seconds := duration(text)):
        raise argparse.ArgumentTypeError("must be longer than 0")
    return seconds


def process_id(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:12]) < 1 << 31):
        raise argparse.ArgumentTypeError(f"{text!r} is not a process id")
    return int(text)


def pattern(text: str) -> str:
    from hangdoc.formats.patterns import pattern_fault

    if problem := pattern_fault(text):
        raise argparse.ArgumentTypeError(problem)
    return text


def add_stall(parser: argparse.ArgumentParser) -> None:
    text = "how long without progress before the job is stalled or hung (default: 60s)"
    parser.add_argument("--stall", type=positive_duration, metavar="DURATION", help=text)


def add_watching(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "also end a job that is stalled for this long; auto goes by the pace of its steps"
    add("--kill-after", type=duration_or_auto, metavar="DURATION|auto", help=text)
    add("--grace", type=duration, metavar="DURATION", help="between SIGTERM and SIGKILL (default: 10s)")
    add("--out", metavar="DIR", help=f"where each incident gets a folder (default: ./{DEFAULTS.out})")
    add("--progress", type=pattern, metavar="REGEX", help="output that shows progress; without any, the job is stalled")
    add("--progress-file", metavar="PATH", help="a file that changes as the job makes progress")
    add("--record", metavar="FILE", help="save every look at the job, for `hangdoc analyze FILE` to replay")
    text = "log each look: what moved, the verdict and the action; twice adds the tools' calls and times"
    add("-v", "--verbose", action="count", help=text)
    add_signatures(parser)
    add_redaction(parser)
    add_source(parser)


def add_alerts(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_notify(parser, "send a message for each stall to this Apprise URL, such as slack://…; repeatable")
    add("--on-incident", metavar="COMMAND", help="a shell command to run, with the report's path in HANGDOC_REPORT")
    text = "how long that command may take (default: 60s)"
    add("--on-incident-timeout", type=positive_duration, metavar="DURATION", help=text)


def add_notify(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--notify", action="append", metavar="URL", help=text)


def check_notify(settings: Settings) -> None:
    if settings.notify:
        from hangdoc.watch.alerts.delivery import check

        check(settings.notify)


def add_redaction(parser: argparse.ArgumentParser) -> None:
    text = "keep secrets, home folders, and user and host names in reports"
    parser.add_argument("--no-redact", dest="redact", action="store_false", default=None, help=text)


def add_source(parser: argparse.ArgumentParser) -> None:
    text = "leave the lines of the job's source out of reports"
    parser.add_argument("--no-source", dest="source", action="store_false", default=None, help=text)


def add_logs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--log", dest="logs", action="append", metavar="FILE", help="a file that holds the job's output"
    )


def add_signatures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--signatures", action="append", metavar="PATH", help="a signature file, or a folder of them")


def add_format(parser: argparse.ArgumentParser, default: str = "text") -> None:
    parser.add_argument("--format", choices=FORMATS, default=default, help=f"what to print (default: {default})")


def settings(arguments: argparse.Namespace, defaults: Settings = DEFAULTS) -> Settings:
    given = {name: value for name in Settings._fields if (value := getattr(arguments, name, None)) is not None}
    chosen: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
    return defaults._replace(**chosen)
