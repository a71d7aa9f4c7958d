"""Incident folders: written atomically, readable by their owner alone, found and opened again."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from hangdoc.linux import deadline
from hangdoc.model.diagnosis import Incident
from hangdoc.model.errors import HangdocError
from hangdoc.report import document, folder, formats

REPORT = "report.json"
PAGES = {"report.md": "markdown", "report.html": "html"}
STAMP = re.compile(r"\d{8}-\d{6}")
"""The name of an incident's folder begins with its time."""

Result = TypeVar("Result")


def prepare() -> None:
    """Load what renders the pages, so that a later `save` is quicker. A fault is left for that to tell."""
    with suppress(Exception):
        from hangdoc.report import aliases, markdown, page, secrets  # noqa: F401

        page.template()


def save(incident: Incident, out: Path, owner: tuple[int, int] | None = None, seconds: float | None = None) -> Path:
    """Write a new incident folder in `out`, whole or not at all, and return its path.

    With `owner`, a uid and a gid, it is theirs when it appears. With `seconds`, a disk is not waited for any longer.
    """
    snapshot = incident.snapshot
    stamp = re.findall(r"\d+", snapshot.taken[:19].replace("-", "").replace(":", ""))
    name = "-".join([*stamp, *(str(process.pid) for process in snapshot.processes[:1]), incident.diagnosis.verdict])
    return _write(out, partial(folder.publish, out, name, _files(incident), owner), seconds)


def update(incident: Incident, path: Path, owner: folder.Owner | None, seconds: float | None = None) -> Path | None:
    """Bring a saved incident up to date, and return its path, or None if it has been removed.

    Its folder keeps its name, since messages and logs have given that.
    """
    return _write(path.parent, partial(folder.renew, path, _files(incident), owner), seconds)


def _write(out: Path, write: Callable[[], Result], seconds: float | None) -> Result:
    try:
        return write() if seconds is None else deadline.within(seconds, out, write)
    except OSError as error:
        raise HangdocError(f"cannot write to {out}: {error.strerror}; choose another folder with --out") from None


def _files(incident: Incident) -> dict[str, bytes]:
    """`report.json` comes last, so that whoever sees it change finds the pages up to date."""
    return {file: _page(incident, name) for file, name in PAGES.items()} | {REPORT: document.to_json(incident)}


def _page(incident: Incident, name: str) -> bytes:
    """Render one page. A fault in a renderer must not cost the evidence, nor keep a hung job alive."""
    try:
        return formats.render(incident, name).encode(errors="replace")
    except Exception as error:
        return f"hangdoc could not render this page ({type(error).__name__}). {REPORT} holds everything.\n".encode()


def load(path: Path, decode: Callable[[bytes, str], Incident] = document.from_json) -> Incident:
    """Open an incident, given its folder or any of its files."""
    if os.path.isdir(path):
        path /= REPORT
    elif path.name in PAGES and os.path.exists(path.with_name(REPORT)):
        path = path.with_name(REPORT)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise HangdocError(f"{path} is not a regular file")
        with open(path, "rb") as file:
            return decode(file.read(min(os.fstat(file.fileno()).st_size, document.LARGEST) + 1), str(path))
    except OSError as error:
        raise HangdocError(f"cannot read {path}: {error.strerror}") from None


def is_incident(path: Path) -> bool:
    return os.path.lexists(path / REPORT)


def only_incident(path: Path) -> Path:
    """Return this folder if it is an incident, or else the one incident in it."""
    found = [path] if is_incident(path) else find([path])
    if len(found) > 1:
        raise HangdocError(f"{path} holds {len(found)} incidents; name one, or those of one job, such as {found[-1]}")
    if not found:
        why = f"holds no {REPORT}; name the files in it" if os.access(path, os.R_OK | os.X_OK) else "may not be read"
        raise HangdocError(f"{path} is a folder that {why}")
    return found[0]


def find(folders: Iterable[str | Path]) -> list[Path]:
    """Return the incidents in these folders or one level deeper, oldest first. What may not be read is passed over."""
    children = (child for each in folders for child in _children(Path(each)))
    return oldest_first(path for child in children for path in ([child] if is_incident(child) else _children(child)))


def find_here() -> list[Path]:
    """Return the current folder if it is an incident, and those directly in it.

    They must still have the names that hangdoc gave them, since other programs write a `report.json` too.
    """
    own = [Path()] if STAMP.match(os.path.basename(os.getcwd())) else []
    return oldest_first([*own, *(path for path in _children(Path()) if STAMP.match(path.name))])


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    """Return those of these folders that are incidents and may be read, each once."""
    found: dict[tuple[int, int], tuple[str, int, Path]] = {}
    for path in paths:
        with suppress(OSError):
            file, identity = os.path.join(path, REPORT), os.stat(path)
            if os.access(file, os.R_OK):
                # A copy has a new time, but keeps the one in its name.
                stamp = STAMP.match(path.name)
                order = (stamp[0] if stamp else "", os.stat(file).st_mtime_ns, path)
                found.setdefault((identity.st_dev, identity.st_ino), order)
    return [path for *_, path in sorted(found.values())]


def _children(path: Path) -> list[Path]:
    try:
        return [path / name for name in os.listdir(path) if not name.startswith(".")]
    except OSError:
        return []
