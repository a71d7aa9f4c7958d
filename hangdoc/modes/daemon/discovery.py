"""Find the processes that have loaded a framework, and the job that each belongs to."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass

from hangdoc.capture.cpython.runtime import INTERPRETER_FILE
from hangdoc.capture.process_tree import is_ours
from hangdoc.formats.patterns import PATTERN_SECONDS, compiled
from hangdoc.linux import procfs
from hangdoc.linux.process_names import SUPERVISOR_NAME
from hangdoc.modes.daemon.configuration import LIBRARIES, Selection

LONGEST_RECHECK = 60.0
"""The most seconds before a process is checked again. Young processes are checked sooner."""
SHELLS = ("sh", "bash", "dash", "zsh")
# These exist for one job and end with it. A shell, tmux, a Jupyter server or a scheduler's daemon never does.
LAUNCHERS = re.compile(
    r"(mpirun|mpiexec|orterun|prterun|torchrun|horovodrun|deepspeed|accelerate|papermill|jupyter-(execute|nbconvert)"
    r"|torch\.distributed\.(run|launch))(\.\w+)?"
)
STARTED_BY_MULTIPROCESSING = ("from multiprocessing.spawn import", "from multiprocessing.forkserver import")


@dataclass(slots=True)
class _Known:
    identity: procfs.Identity
    first_seen: float
    recheck_at: float = 0.0
    size: str = ""
    wanted: bool = False


class Discovery:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        frameworks = selection.framework or (() if selection.match else ("tensorflow",))
        self._libraries = [library for name in frameworks for library in LIBRARIES[name]]
        self._known: dict[int, _Known] = {}

    def roots(self, now: float, taken: set[int]) -> list[procfs.Stat]:
        """The first process of each job that has a wanted process outside `taken`. Old processes are read rarely."""
        pids = procfs.numbers("/proc")
        self._known = {pid: self._known[pid] for pid in pids if pid in self._known}
        found = {}
        for pid in pids:
            known = self._known.get(pid)
            due = pid not in taken and not (known and now < known.recheck_at)
            if due and (stat := procfs.stat(pid)) and self._is_wanted(stat, now) and (root := self._root(stat, now)):
                found[root.pid] = root
        return list(found.values())

    def is_excluded(self, pid: int) -> bool:
        return bool(self._selection.exclude) and _search(self._selection.exclude, " ".join(procfs.command(pid)))

    def _is_wanted(self, stat: procfs.Stat, now: float) -> bool:
        known = self._known.get(stat.pid)
        if not known or known.identity != stat.identity:
            self._known[stat.pid] = known = _Known(stat.identity, now)
        known.recheck_at = now + min(LONGEST_RECHECK, (now - known.first_seen) / 4)
        # Reading the memory map of a process that is stuck in the kernel can block.
        if stat.flags & procfs.KERNEL_THREAD or stat.state in "DZX" or is_ours(stat):
            return False
        size = procfs.text(f"/proc/{stat.pid}/statm").partition(" ")[0]
        if size != known.size:
            known.size, known.wanted = size, self._matches(stat.pid)
        return known.wanted

    def _matches(self, pid: int) -> bool:
        selection = self._selection
        if selection.user and procfs.owner(pid)[0] not in selection.user:
            return False
        maps = procfs.text(f"/proc/{pid}/maps")
        if any(library in maps for library in self._libraries):
            return True
        if not selection.match:
            return False
        files = {line.split(None, 5)[-1] for line in maps.splitlines()}
        python = any(INTERPRETER_FILE.match(os.path.basename(file)) for file in files)
        return python and _search(selection.match, "\n".join((" ".join(procfs.command(pid)), *files)))

    def _root(self, stat: procfs.Stat, now: float) -> procfs.Stat | None:
        """Return the first process of this one's job; None if it is excluded, or runs under `hangdoc run`."""
        line = procfs.ancestry(stat.pid)
        if any(each.name == SUPERVISOR_NAME or self.is_excluded(each.pid) for each in line):
            return None
        root, user = stat, procfs.owner(stat.pid)
        for parent in line[1:]:
            command = procfs.command(parent.pid) if parent.state != "D" else ()
            if procfs.owner(parent.pid) != user or parent.pid == 1 or is_ours(parent):
                break
            if any(LAUNCHERS.fullmatch(os.path.basename(word)) for word in command[:3]) and parent.name not in SHELLS:
                root = parent
            elif parent.name not in SHELLS:
                if root.ppid != parent.pid or not (self._is_wanted(parent, now) or _is_worker_of(root, command)):
                    break
                root = parent
            elif len(command) < 2 or "-i" in command:
                break
        return root


def _is_worker_of(child: procfs.Stat, parents_command: tuple[str, ...]) -> bool:
    command = procfs.command(child.pid)
    forked = child.flags & procfs.FORKED_WITHOUT_EXEC and command == parents_command
    return bool(forked) or any(mark in word for word in command for mark in STARTED_BY_MULTIPROCESSING)


def _search(patterns: tuple[str, ...], text: str) -> bool:
    with suppress(TimeoutError):
        return any(compiled(pattern).search(text, timeout=PATTERN_SECONDS) for pattern in patterns)
    return False
