"""Print an incident, ready to paste into an issue, or list them all. Nothing is sent anywhere."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from hangdoc.cli import options
from hangdoc.model.errors import HangdocError


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a path, a folder's name or a fingerprint (default: the newest)"
    parser.add_argument("incident", nargs="?", metavar="INCIDENT", help=text)
    parser.add_argument("--list", action="store_true", help="list the incidents, with totals by cause")
    parser.add_argument("--out", metavar="DIR", help="where to look (default: here, and then where the daemon saves)")
    options.add_format(parser, "markdown")
    options.add_redaction(parser)
    options.add_source(parser)


def execute(arguments: argparse.Namespace) -> int:
    settings = options.settings(arguments)
    if arguments.list:
        if arguments.incident or arguments.format == "brief":
            arguments.parser.error("--list takes no incident, and prints text, json or html")
        print(_list(arguments.out, arguments.format, settings.redact), end="")
        return 0
    from hangdoc import api
    from hangdoc.report import store

    path = _chosen(arguments.incident, arguments.out)
    incident = store.load(path) if settings.source else store.load(path).without_source()
    if settings.redact and not incident.redacted:
        _remark("this was saved with --no-redact; the values of the job's variables may remain")
    folder = path if path.is_dir() else path.parent
    print(api.render(incident, arguments.format, redact=settings.redact, folder=folder), end="")
    return 0


def _list(out: str | None, format: str, redact: bool) -> str:
    from hangdoc.report import incident_list, list_formats, store

    places = dict(_places(out))
    listed, faults = incident_list.read(store.oldest_first(path for found in places.values() for path in found))
    for fault in faults:
        _remark(fault)
    if not listed.incidents and format not in ("json", "html"):
        return f"No incident in {' or '.join(places)}.\n"
    if not out:
        _remark(f"looked in {' and '.join(places)}")
    listed = incident_list.without_secrets(listed) if redact else listed
    if format != "html":
        return list_formats.as_json(listed) if format == "json" else list_formats.as_text(listed)
    listed = incident_list.for_page(listed, redact)
    if not all(entry.path for entry in listed.incidents):
        _remark(
            "links that would name a user or a host are left out; run this in the reports' folder, or use --no-redact"
        )
    return list_formats.as_page(listed, redact)


def _chosen(wanted: str | None, out: str | None) -> Path:
    from hangdoc.report import store

    if wanted and Path(wanted).exists():
        return (store.find([wanted]) or [Path(wanted)])[-1]
    searched = []
    for place, found in _places(out):
        searched.append(place)
        if found := _matching(wanted, found) if wanted else found:
            if not out:
                _remark(f"looked in {' and '.join(searched)}, and chose {found[-1]}")
            return found[-1]
    what = f"incident {wanted}" if wanted else "incident"
    raise HangdocError(f"there is no {what} in {' or '.join(searched)}; give its path, or its folder with --out")


def _matching(wanted: str, paths: list[Path]) -> list[Path]:
    """Return the incidents whose folder has this name, or else those with this fingerprint."""
    from hangdoc.report import incident_list

    if named := [path for path in paths if path.name == wanted]:
        return named
    return [Path(each.path) for each in reversed(incident_list.read(paths)[0].incidents) if each.fingerprint == wanted]


def _places(out: str | None) -> Iterator[tuple[str, list[Path]]]:
    """Yield each place in which to look, with its incidents, oldest first."""
    from hangdoc.formats.places import daemons_report_folders
    from hangdoc.report import store

    if not out:
        here = options.DEFAULTS.out
        yield f"the current folder (with ./{here})", store.oldest_first([*store.find([here]), *store.find_here()])
    for folder in [out] if out else dict.fromkeys(daemons_report_folders()):
        yield folder, store.find([folder])


def _remark(text: str) -> None:
    from hangdoc.report.summary import plain

    print(f"hangdoc: {plain(text)}", file=sys.stderr)
