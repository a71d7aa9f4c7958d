"""Find the processes that belong to a job."""

import os
from collections.abc import Callable, Iterable

from hangdoc.linux import procfs
from hangdoc.linux.process_names import RELAY_NAME, SUPERVISOR_NAME, WATCHER_NAME, WITNESS_VARIABLE

MOST_REMEMBERED = 10_000


def is_ours(stat: procfs.Stat) -> bool:
    """Return whether this is one of hangdoc's own processes, which stand beside a job and are never part of it."""
    if stat.pid == os.getpid() or stat.name in (WATCHER_NAME, RELAY_NAME):
        return True
    return stat.name == "cat" and (stat.ended or WITNESS_VARIABLE in procfs.environment(stat.pid))


class ProcessTree:
    """A root and its descendants, those that have lost their parent included.

    `adopter` is the subreaper that gets the orphans. Without one, they are known only from having been seen earlier.
    A process for which `apart` is true does not belong, nor do its descendants.
    """

    def __init__(
        self, root: procfs.Identity, adopter: int | None = None, apart: Callable[[int], bool] = lambda _: False
    ) -> None:
        self.root, self._adopter, self._apart = root, adopter, apart
        self._seen: list[procfs.Identity] = []

    @property
    def has_adopter(self) -> bool:
        return self._adopter is not None

    def is_alive(self) -> bool:
        return procfs.alive(self.root)

    def has_own_watcher(self) -> bool:
        return any(stat.name == SUPERVISOR_NAME for stat in procfs.ancestry(self.root.pid))

    def processes(self, whole: bool = False) -> list[procfs.Stat]:
        """Return every process, the root first and zombies included.

        A nested `hangdoc run` watches its own job, so what lies below one is left out unless `whole` is true.
        """
        known = [each.pid for each in (self.root, *self._seen) if (s := procfs.stat(each.pid)) and s.identity == each]
        adopted = filter(None, map(procfs.stat, procfs.children(self._adopter) if self._adopter else ()))
        # The adopter may have older children, such as the `tee` of a shell's `> >(tee log)`.
        found = self._descend([*known, *(stat.pid for stat in adopted if stat.started >= self.root.started)], whole)
        self._seen = [stat.identity for stat in found]
        return found

    def below(self, children: list[int], parent: int) -> list[procfs.Stat]:
        """Add these new children of a process to the tree, and return them with their descendants."""
        stat = procfs.stat(parent) if children else None
        found = self._descend(children, whole=False) if stat and stat.name != SUPERVISOR_NAME else []
        self._seen = list(dict.fromkeys([*self._seen[-MOST_REMEMBERED:], *(stat.identity for stat in found)]))
        return found

    def _descend(self, roots: Iterable[int], whole: bool) -> list[procfs.Stat]:
        found: dict[int, procfs.Stat] = {}
        queue = list(roots)
        for pid in queue:
            if pid not in found and (stat := procfs.stat(pid)) and not (is_ours(stat) or self._apart(pid)):
                found[pid] = stat
                if whole or stat.name != SUPERVISOR_NAME:
                    queue += procfs.children(pid)
        return list(found.values())
