"""Show incidents in the step of GitHub Actions in which hangdoc runs."""

import os
from contextlib import suppress
from pathlib import Path

from hangdoc.linux import deadline
from hangdoc.model.diagnosis import Incident

LARGEST_SUMMARY = 1 << 20
"""GitHub drops the whole summary of a step that writes more bytes than this."""


def is_in_step() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def as_text(text: str) -> str:
    """Return the text in a form in which the step's runner, if there is one, finds no command."""
    if not is_in_step():
        return text
    from hangdoc.report import github

    return github.as_text(text)


def annotation(incident: Incident, ends: bool) -> str:
    from hangdoc.report import github

    is_error = ends or incident.diagnosis.verdict == "exited"
    return github.annotation(incident, is_error, os.environ.get("GITHUB_WORKSPACE", "."))


def add_to_summary(incident: Incident) -> None:
    """Append the report. Where that fails, the annotation and the saved report still tell of the incident."""
    from hangdoc.report import formats

    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    report = f"\n{formats.render(incident, 'markdown')}".encode(errors="replace")

    def append() -> None:
        with Path(path).open("ab") as summary:
            if summary.tell() + len(report) <= LARGEST_SUMMARY:
                summary.write(report)

    with suppress(OSError):
        deadline.within(deadline.WRITING, path, append)
