"""Find the processes that are left of a job whose first process has ended."""

import os
from contextlib import suppress

from hangdoc.capture.process_tree import ProcessTree
from hangdoc.linux import procfs


class LeftoverTree(ProcessTree):
    """What is left of a job, as a job with several roots. Its `root` is whichever of them is found first."""

    def __init__(self, job: ProcessTree) -> None:
        super().__init__(job.root)
        self._job = job
        self.strays: set[int] = set()
        """Those that may be the job's and were never seen in it. They may wake the others, and are only read."""

    def is_alive(self) -> bool:
        return bool(self._living())

    def processes(self, whole: bool = False) -> list[procfs.Stat]:
        """Return every living process. Each root but the first has no parent, which is how a snapshot marks one."""
        own = self._living()
        strays = [] if self._job.has_adopter else self._strays_beside(own)
        self.strays = {stat.pid for stat in strays}
        found = [*own, *strays]
        pids = {stat.pid for stat in found}
        roots = [stat for stat in found if stat.ppid not in pids]
        if not roots:
            return []
        self.root = roots[0].identity
        return [roots[0], *(stat._replace(ppid=0) for stat in roots[1:]), *(s for s in found if s.ppid in pids)]

    def _living(self) -> list[procfs.Stat]:
        return [stat for stat in self._job.processes() if not stat.ended]

    def _strays_beside(self, own: list[procfs.Stat]) -> list[procfs.Stat]:
        """Return the other orphans in the job's process groups. The job may have started one just before its end."""
        pids, groups = {stat.pid for stat in own}, {_group(stat.pid) for stat in own}
        siblings = (pid for parent in {stat.ppid for stat in own} - pids for pid in procfs.children(parent))
        found = self._descend([pid for pid in siblings if pid not in pids and _group(pid) in groups], whole=False)
        return [stat for stat in found if stat.started >= self._job.root.started and not stat.ended]


def _group(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None
