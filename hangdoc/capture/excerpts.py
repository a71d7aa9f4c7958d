"""Read the lines of the job's source around the places that a report blames."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib.util import decode_source

from hangdoc.capture.cpython.source import LARGEST_SOURCE
from hangdoc.capture.forked import run_forked
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux import deadline, procfs
from hangdoc.model.culprit import Culprit, Excerpt

AROUND = 3
MOST_EXCERPTS, MOST_PROCESSES = 24, 4
LONGEST_LINE = 300
CLOCK_SLACK = 0.02
"""A process's start is known only to a clock tick."""


def read_excerpts(places: Iterable[Culprit], job: procfs.Identity, is_own_child: bool) -> tuple[Excerpt, ...]:
    """Return an excerpt for each place whose file the job may read, and that has not changed since the job began.

    A job that hangdoc has started shares its root and its rights, so its source can be read once it has ended too.
    """
    own = procfs.stat(os.getpid())
    started = job.started or (own.started if own else 0)  # The job may have ended before its watcher saw it.
    began = time.time() - procfs.age(started) + CLOCK_SLACK
    wanted: dict[int, list[Culprit]] = {}
    distinct = {(place.file, place.line): place for place in places if place.line and not place.file.startswith("<")}
    for place in list(distinct.values())[:MOST_EXCERPTS]:
        readers = (place.pid, job.pid, *([os.getpid()] if is_own_child else []))
        if pid := next((pid for pid in readers if procfs.link(f"/proc/{pid}/root")), None):
            wanted.setdefault(pid, []).append(place)
    found: list[Excerpt] = []
    for pid, its_places in list(wanted.items())[:MOST_PROCESSES]:
        try:
            found += run_forked("reading the source", partial(_read_as, pid, its_places, began), deadline.READING)
        except ToolFailed:  # The source may be on the very file system that the job hangs on.
            break
    return tuple(found)


def _read_as(pid: int, places: list[Culprit], began: float) -> list[Excerpt]:
    """Read the excerpts, in a process of their own. The job chose these paths, so root first becomes the job."""
    root, status = f"/proc/{pid}/root", procfs.fields(f"/proc/{pid}/status")
    os.chdir(f"/proc/{pid}/cwd")
    if os.geteuid() == 0:
        if not os.path.samefile(root, "/"):
            os.chroot(root)
        user, group = (int(status[name].split()[-1]) for name in ("Uid", "Gid"))
        if user:
            os.setgroups([int(each) for each in status.get("Groups", "").split()])
            os.setgid(group)
            os.setuid(user)
        root = ""
    found = []
    for place in places:
        with suppress(OSError, ValueError, SyntaxError):
            lines = _lines(root + place.file if place.file.startswith("/") else place.file, began)
            if place.line and place.line <= len(lines):
                first = max(1, place.line - AROUND)
                shown = (line.rstrip()[:LONGEST_LINE] for line in lines[first - 1 : place.line + AROUND])
                found.append(Excerpt(place.file, place.line, first, tuple(shown)))
    return found


def _lines(path: str, began: float) -> list[str]:
    facts = os.stat(path)
    if not stat.S_ISREG(facts.st_mode) or facts.st_size > LARGEST_SOURCE or facts.st_ctime > began:
        return []
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        return decode_source(file.read(LARGEST_SOURCE)).rstrip("\n").split("\n")
