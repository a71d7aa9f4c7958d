"""Watch these processes until they end, or with no PID every TensorFlow job on the machine."""

import argparse
import os
import pwd
from functools import partial

from hangdoc.cli import layers, options
from hangdoc.formats import places
from hangdoc.model.errors import HangdocError
from hangdoc.modes.daemon.configuration import LIBRARIES, Configuration, Selection


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pids", nargs="*", type=options.process_id, metavar="PID")
    add("--config", metavar="FILE", help=f"a YAML file of these options (default: {places.configuration_file()})")
    options.add_stall(parser)
    options.add_watching(parser)
    options.add_logs(parser)
    ending = parser.add_mutually_exclusive_group().add_argument
    ending("--kill", action="store_true", default=None, help="end any hung job that is found, not only after an OOM")
    ending("--no-kill", dest="kill", action="store_false", default=None, help="report, but end nothing")
    add("--framework", action="append", choices=LIBRARIES, help="find jobs that loaded this (default: tensorflow)")
    text = "find Python processes whose command line or loaded libraries match"
    add("--match", action="append", type=options.pattern, metavar="REGEX", help=text)
    add("--user", action="append", type=_user, help="find only this user's jobs")
    text = "leave alone processes whose command line matches, and their descendants"
    add("--exclude", action="append", type=options.pattern, metavar="REGEX", help=text)
    add("--keep", type=_count, metavar="N", help="how many reports to keep for each user (default: 100)")
    options.add_alerts(parser)
    add("--metrics-file", metavar="FILE", help="where to write Prometheus metrics")


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc.modes.attach import tree_of
    from hangdoc.modes.daemon.service import Service

    trees = [tree_of(pid) for pid in dict.fromkeys(arguments.pids)]
    below = {stat.pid for tree in trees for stat in tree.processes()[1:]}
    for tree in trees:
        if tree.has_own_watcher():
            raise HangdocError(f"process {tree.root.pid} runs under `hangdoc run`, which already watches it")
    Service(partial(read_configuration, arguments), [tree for tree in trees if tree.root.pid not in below]).run()
    return 0


def read_configuration(flags: argparse.Namespace) -> Configuration:
    default = places.configuration_file()
    path = (
        flags.config or os.environ.get("HANGDOC_CONFIG") or (default if default and os.path.exists(default) else None)
    )
    arguments = layers.resolve(flags, path)
    only_after_oom = not arguments.pids and not arguments.kill
    settings = options.settings(arguments, options.DEFAULTS._replace(mode="watch", only_after_oom=only_after_oom))
    if len(arguments.pids) != 1 and (settings.logs or settings.progress_file or settings.record):
        raise HangdocError("--log, --progress-file and --record describe one job, so they need exactly one PID")
    options.check_notify(settings)
    selection = Selection(*(tuple(getattr(arguments, name) or ()) for name in Selection._fields))
    given = {name: value for name in Configuration._field_defaults if (value := getattr(arguments, name)) is not None}
    return Configuration(settings, selection, **given)


def _user(text: str) -> int:
    try:
        return int(text) if text.isascii() and text.isdigit() else pwd.getpwnam(text).pw_uid
    except KeyError:
        raise argparse.ArgumentTypeError(f"there is no user {text!r}") from None


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
