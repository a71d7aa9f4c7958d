"""An incident as a short message for a chat or a mail, in which the job's text is never a mention, a link or markup."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from hangdoc.model.diagnosis import Incident
from hangdoc.model.message import Message
from hangdoc.report import aliases, gfm, summary

LONGEST_LINE = 600
LABELS = ("Cause", "Test", "Pace", "Where", "Ranks", "Memory", "Left", "Fix")
# Slack, mail programs and telephones make a link of a web address even where it is quoted as code.
IN_A_WEB_ADDRESS = re.compile(r":(?=//)|(?<=mailto):|(?<=\bwww)\.", re.IGNORECASE)


def message(incident: Incident, folder: Path | None, outcome: str) -> Message:
    """`outcome` says what was done."""
    path = os.path.abspath(folder / "report.md") if folder else "none could be saved"
    home = os.path.expanduser("~").rstrip("/")
    if home and path.startswith(f"{home}/"):  # An alias for the home folder would leave a path that leads nowhere.
        path = "~" + path.removeprefix(home)
    shared = replace(incident, action=f"{outcome}\n{path}")
    shared = aliases.anonymise(shared) if incident.redacted else shared
    outcome, _, path = shared.action.partition("\n")
    diagnosis = shared.diagnosis
    lines = [f"{diagnosis.verdict.upper()} {summary.headline(shared)}"]
    lines += [f"{row.label}: {row.text}" for row in summary.rows(shared) if row.label in LABELS]
    lines += [f"Done: {outcome}"] if outcome else []
    lines = [IN_A_WEB_ADDRESS.sub(r"[\g<0>]", summary.clip(line, LONGEST_LINE)) for line in lines]
    # A service's own dialect, such as Slack's, has no way to quote a backtick.
    path = summary.plain(path).replace("`", "'")
    markdown = [*(gfm.prose(line, inner_tick="'") for line in lines), f"Report: {gfm.code(path) if folder else path}"]
    title = f"hangdoc: {diagnosis.verdict}" + (f" ({diagnosis.fingerprint})" if diagnosis.fingerprint else "")
    return Message(title, "\n".join(markdown), "\n".join([*lines, f"Report: {path}"]))
