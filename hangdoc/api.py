"""hangdoc from Python. What `__all__` names is public, and docs/api.md describes it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from msgspec.structs import replace

from hangdoc.diagnose import diagnosis
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.model.diagnosis import Diagnosis, Finding, Incident
from hangdoc.model.errors import HangdocError
from hangdoc.model.snapshot import Snapshot
from hangdoc.report import formats, secrets, store

__all__ = [
    "Diagnosis",
    "Finding",
    "HangdocError",
    "Incident",
    "Snapshot",
    "analyze",
    "capture",
    "diagnose",
    "load",
    "render",
    "save",
]

AnyPath = str | os.PathLike[str]
Format = Literal["text", "brief", "json", "markdown", "html"]


def capture(pid: int, *, observe: float = 3.0, signatures: Iterable[AnyPath] = (), redact: bool = True) -> Incident:
    """Watch another process and its descendants for `observe` seconds, as `hangdoc attach` does. It ends nothing."""
    from hangdoc.modes import attach
    from hangdoc.watch.settings import Settings

    if not observe >= 0:
        raise ValueError(f"observe must be 0 or more seconds, not {observe}")
    catalogue = _catalogue(signatures)
    incident, _ = attach.examine(attach.tree_of(pid), Settings(stall=observe, kill=False, redact=redact), catalogue)
    if denial := attach.denial(incident):
        raise HangdocError(denial)
    return incident


def analyze(*paths: AnyPath, signatures: Iterable[AnyPath] = (), redact: bool = True) -> Incident:
    """Diagnose logs, pastes, core files and saved incidents, or replay a recording, as `hangdoc analyze` does."""
    from hangdoc.modes.analyze import examine

    incident = examine([os.fspath(path) for path in paths], _catalogue(signatures))
    return secrets.redact(incident, os.environ.items()) if redact else incident


def diagnose(snapshot: Snapshot, *, signatures: Iterable[AnyPath] = ()) -> Diagnosis:
    """Diagnose a snapshot with the built-in signatures, the user's own, and those in these files and folders."""
    return diagnosis.diagnose(snapshot, _catalogue(signatures))


def load(path: AnyPath) -> Incident:
    """Open an incident's folder or its `report.json`, with the diagnosis that it was saved with."""
    return store.load(store.only_incident(Path(path)) if os.path.isdir(path) else Path(path))


def render(
    incident: Incident, format: Format = "markdown", *, redact: bool = True, folder: AnyPath | None = None
) -> str:
    """Return an incident as text. Without `redact`, names are kept; secrets removed at the capture stay removed.

    `folder` is where the incident is saved, which the format `brief` tells.
    """
    if format not in get_args(Format):
        raise ValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}")
    incident = secrets.redact(incident) if redact else replace(incident, redacted=False)
    return formats.render(incident, format, folder=Path(folder) if folder else None)


def save(incident: Incident, out: AnyPath = "hangdoc-reports") -> Path:
    """Write a new incident folder in `out`, and return its path."""
    return store.save(incident, Path(out))


def _catalogue(signatures: Iterable[AnyPath]) -> Catalogue:
    return Catalogue.for_user(map(Path, [signatures] if isinstance(signatures, str | os.PathLike) else signatures))
