"""Start a job and watch its whole process tree. If it hangs, report why and end it, with exit status 124."""

import argparse
import os

from hangdoc.cli import layers, options
from hangdoc.formats.places import signature_folders


def size_or_auto(text: str) -> int | str:
    from hangdoc.modes import memory_limit

    try:
        return memory_limit.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "hangdoc run [options] -- COMMAND…"
    options.add_stall(parser)
    options.add_watching(parser)
    parser.add_argument("--no-kill", dest="kill", action="store_false", default=None, help="report, but end nothing")
    parser.add_argument("--no-hook", dest="hook", action="store_false", default=None, help="load nothing into the job")
    text = "make a request fail that would take a process beyond this; auto follows the cgroup or the machine"
    parser.add_argument("--memory-limit", type=size_or_auto, metavar="SIZE|auto", help=text)
    text = "where to leave the verdict (default under Kubernetes: /dev/termination-log)"
    parser.add_argument("--termination-log", metavar="FILE", help=text)
    text = "run the command again, up to this many times, after hangdoc has ended it"
    parser.add_argument("--restarts", type=count, metavar="N", help=text)
    options.add_alerts(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the job and its arguments")


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc.linux import cgroup
    from hangdoc.modes.run import restarts
    from hangdoc.modes.run.supervisor import Supervisor

    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        arguments.parser.error("no command to run, as in `hangdoc run -- python train.py`")
    arguments = layers.resolve(arguments)
    settings = options.settings(arguments)
    last = restarts.take_last_attempt()
    if not last.restarts:
        options.check_notify(settings)
    if settings.restarts:
        from hangdoc.capture.ranks import rank_of

        if (rank_of(dict(os.environ))[1] or 1) > 1:
            arguments.parser.error(f"--restarts: {restarts.AMONG_RANKS}")
    if settings.record and last.restarts:
        settings = settings._replace(record=f"{settings.record}.{last.restarts}")
    if settings.signatures or signature_folders():
        from hangdoc.diagnose.matching.catalogue import Catalogue

        Catalogue.for_user(settings.signatures)
    if limit := arguments.memory_limit:
        from hangdoc.modes import memory_limit

        os.environ[memory_limit.VARIABLE] = str(memory_limit.room() if limit == memory_limit.AUTO else limit)
    cgroup.counts_at_launch()
    # The interpreter's own clean-up would only add to the job's time.
    os._exit(Supervisor(command, settings, last).run())
