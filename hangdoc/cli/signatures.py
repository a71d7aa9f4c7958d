"""List the signatures in force, show one, or check files of signatures and bystanders."""

import argparse
import sys

from hangdoc.cli import options
from hangdoc.model.errors import HangdocError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "show", "check"), nargs="?", default="list")
    text = "for show, an id; for check, files or folders (default: all that are in force)"
    parser.add_argument("names", nargs="*", metavar="ID|PATH", help=text)
    options.add_signatures(parser)


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc.diagnose.matching.catalogue import BUILT_IN, Catalogue
    from hangdoc.formats.places import signature_folders
    from hangdoc.libraries import known

    paths = arguments.signatures or []
    if arguments.action == "check":
        return _check(arguments.names or [BUILT_IN, known.FOLDER, *signature_folders(), *paths])
    if len(arguments.names) != (arguments.action == "show"):
        arguments.parser.error("`show` takes one id, and `list` none")
    entries = Catalogue.for_user(paths).entries
    if arguments.action == "list":
        for signature, path, users in sorted(entries.values(), key=lambda e: (e.signature.family, e.signature.id)):
            print(f"{signature.family:18}{signature.id:26} {path if users else 'built in'}")
    elif entry := entries.get(arguments.names[0]):
        print(f"# {entry.path}\n{entry.path.read_text(errors='replace')}", end="")
    else:
        raise HangdocError(f"no signature has the id {arguments.names[0]}; `hangdoc signatures list` shows them all")
    return 0


def _check(paths: list[str]) -> int:
    from pathlib import Path

    from hangdoc.diagnose.matching import catalogue
    from hangdoc.formats.units import plural
    from hangdoc.formats.yaml_file import YamlFile

    files, faults = [file for path in paths for file in catalogue.files(Path(path))], 0
    signatures, bystanders = len(files), 0
    for file in files:
        try:
            if isinstance(found := catalogue.check(YamlFile(file)), list):
                signatures, bystanders = signatures - 1, bystanders + len(found)
        except HangdocError as error:
            faults += 1
            print(error, file=sys.stderr)
    also = f" and {plural(bystanders, 'bystander')}" if bystanders else ""
    print(f"{plural(signatures, 'signature')}{also} checked, {faults} faulty")
    return int(faults > 0 or not files)
