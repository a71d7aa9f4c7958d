"""Print an incident, ready to paste into an issue. Nothing is sent anywhere."""

import argparse
import sys
from pathlib import Path

from hangdoc.cli import options
from hangdoc.model.errors import HangdocError


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a path, a folder's name or a fingerprint (default: the newest)"
    parser.add_argument("incident", nargs="?", metavar="INCIDENT", help=text)
    parser.add_argument("--list", action="store_true", help="list the incidents, grouped by fingerprint")
    parser.add_argument("--out", metavar="DIR", help="where to look (default: wherever hangdoc saves for this user)")
    options.add_format(parser, "markdown")
    options.add_redaction(parser)
    options.add_source(parser)


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc import api
    from hangdoc.formats.places import report_folders
    from hangdoc.report import incident_list, store

    folders = [arguments.out] if arguments.out else report_folders()
    if arguments.list:
        if arguments.incident or arguments.format == "html":
            arguments.parser.error("--list takes no incident, and prints text or json")
        groups, faults = incident_list.grouped(store.find(folders))
        for fault in faults:
            print(f"hangdoc: {fault}", file=sys.stderr)
        empty = f"No incident in {' or '.join(folders)}.\n"
        print(
            incident_list.as_json(groups) if arguments.format == "json" else incident_list.as_text(groups) or empty,
            end="",
        )
        return 0
    path = _chosen(arguments.incident, folders)
    incident, redact = store.load(path), options.settings(arguments).redact
    incident = incident if options.settings(arguments).source else incident.without_source()
    if redact and not incident.redacted:
        print("hangdoc: this was saved with --no-redact; the values of the job's variables may remain", file=sys.stderr)
    print(api.render(incident, arguments.format, redact=redact, folder=path if path.is_dir() else path.parent), end="")
    return 0


def _chosen(wanted: str | None, folders: list[str]) -> Path:
    from hangdoc.report import incident_list, store

    if wanted and Path(wanted).exists():
        return (store.find([wanted]) or [Path(wanted)])[-1]
    found = store.find(folders)
    if wanted:
        named = [path for path in found if path.name == wanted]
        found = named or [Path(entry.path) for entry in incident_list.grouped(found)[0].get(wanted, [])[:1]]
    if not found:
        what = f"incident {wanted}" if wanted else "incident"
        raise HangdocError(f"there is no {what} in {' or '.join(folders)}; give its path, or its folder with --out")
    return found[-1]
