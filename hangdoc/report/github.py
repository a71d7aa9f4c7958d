"""An incident in the terms of GitHub Actions: an annotation on the blamed line, and text that gives no command."""

import os
import re

from hangdoc.model.diagnosis import Incident
from hangdoc.report import summary

COMMAND = re.compile(r"(?:^|(?<=\r))([^\S\r\n]*:)(?=:)|(##)(?=\[)", re.MULTILINE)
"""The runner obeys a line that begins with `::`, indented or not, and `##[` anywhere."""
IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
IN_PROPERTY = IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
LABELS = ("Test", "Cause", "Fix")


def as_text(text: str) -> str:
    return COMMAND.sub(r"\1\2 ", text)


def annotation(incident: Incident, is_error: bool, workspace: str) -> str:
    """Return the command. A line outside the repository cannot be annotated, so the step as a whole is then."""
    properties = {"title": f"hangdoc: {incident.diagnosis.verdict}"}
    for culprit in summary.culprits(incident):
        path = os.path.relpath(os.path.realpath(culprit.file), os.path.realpath(workspace))
        if culprit.line and not path.startswith("../") and os.path.isfile(culprit.file):
            properties = {"file": path, "line": str(culprit.line), **properties}
            break
    rows = (f"{row.label}: {row.text}" for row in summary.rows(incident) if row.label in LABELS)
    message = "\n".join(map(summary.plain, (summary.headline(incident), *rows)))
    listed = ",".join(f"{name}={value.translate(IN_PROPERTY)}" for name, value in properties.items())
    return f"::{'error' if is_error else 'warning'} {listed}::{as_text(message).translate(IN_MESSAGE)}"
