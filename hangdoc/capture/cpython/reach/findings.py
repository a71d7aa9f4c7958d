"""Turn what a finished walk came upon into the reach of each of its threads."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from hangdoc.capture.cpython.reach import nodes
from hangdoc.capture.cpython.reach.graph import Graph
from hangdoc.capture.cpython.reach.modules import Origin
from hangdoc.capture.cpython.reach.nodes import Mark
from hangdoc.capture.cpython.reach.walk import Walk, bits
from hangdoc.linux import procfs
from hangdoc.model.reach import Reach

REPORTED = (nodes.UNKNOWN, nodes.DESCRIPTOR, nodes.NUMBER, nodes.CONSTANT, nodes.SEMAPHORE, nodes.CHILD, nodes.PACKAGE)
NAMES_CTYPES = Mark(nodes.USERS_NAME, "ctypes")
FLAGS = (
    nodes.SIGNALS,
    nodes.STARTS_PROGRAMS,
    nodes.NAMES_KILL,
    nodes.RAISES,
    nodes.EXITS,
    nodes.USERS_CODE,
    nodes.LIBRARY_FINDS_ANYTHING,
    nodes.RAW_DESCRIPTORS,
    nodes.WRAPS_DESCRIPTORS,
)
ENDS = ("pipe:", "socket:", "anon_inode:", "/dev/ptmx", "/dev/pts/ptmx")
MOST_WOKEN = 256
"""A reach that takes in more waits than this counts as unread, since a job's lists of them grow as a square."""


class Dead(NamedTuple):
    """A thread that has died of an exception."""

    name: str


Walker = int | str | Dead
"""A living thread's id, the name of a handler's signal, or a dead thread."""


class Found(NamedTuple):
    reach: Reach | None
    """It is None if nothing can be said."""
    gap: Mark | None = None
    """Why it is missing or partial."""


class Findings:
    """`goals` has each blocked thread's, or None for one that any thread may be able to wake."""

    def __init__(self, pid: int, goals: dict[int, list[int] | None], graph: Graph) -> None:
        self._goals, self._descriptors, self._pids = goals, graph.descriptors, _pids_as_we_see_them(pid)
        self._target = cache(lambda fd: procfs.link(f"/proc/{pid}/fd/{fd}"))
        self._holds_lock = cache(lambda fd: "lock" in procfs.fields(f"/proc/{pid}/fdinfo/{fd}"))
        self._is_installed = lambda package: graph.modules.origin_of_package(package) is Origin.LIBRARY
        self._compiled = _compiled_packages(graph.space)

    def of(self, walk: Walk, walkers: list[Walker]) -> dict[Walker, Found]:
        """Return the reach of each of the walk's threads or handlers."""
        marks: list[set[Mark]] = [set() for _ in walkers]
        for finding in walk.findings:
            if finding.kind in REPORTED or finding in FLAGS or finding == NAMES_CTYPES:
                for index in bits(walk.reached[finding]):
                    marks[index].add(finding)
        woken: list[list[int]] = [[] for _ in walkers]
        for mask, tids in self._woken_by(walk).items():
            for index in bits(mask):
                woken[index] += tids
        return {walker: self._reach(walker, marks[index], woken[index]) for index, walker in enumerate(walkers)}

    def _woken_by(self, walk: Walk) -> dict[int, list[int]]:
        """Return the blocked threads, grouped by the mask of those that were seen to reach their waits."""
        groups = defaultdict(list)
        for tid, goals in self._goals.items():
            mask = 0
            for goal in goals or ():
                mask |= walk.reached.get(goal, 0)
            groups[mask].append(tid)
        return groups

    def _reach(self, walker: Walker, marks: set[Mark], woken: list[int]) -> Found:
        def numbers(kind: str) -> set[int]:
            return {int(mark.value) for mark in marks if mark.kind == kind}

        def ends(descriptors: set[int]) -> set[str]:
            return {target for target in map(self._target, descriptors) if target.startswith(ENDS)}

        held, descriptors = numbers(nodes.DESCRIPTOR) & self._descriptors, numbers(nodes.DESCRIPTOR)
        if nodes.RAW_DESCRIPTORS in marks:
            descriptors |= numbers(nodes.NUMBER) | numbers(nodes.CONSTANT)
        elif nodes.WRAPS_DESCRIPTORS in marks:
            descriptors |= numbers(nodes.NUMBER)
        descriptors &= self._descriptors
        packages = {str(mark.value) for mark in marks if mark.kind == nodes.PACKAGE}
        # Many packages call a system library through ctypes. The user's own C code may call back into Python.
        if "ctypes" in packages and (NAMES_CTYPES in marks or not any(map(self._is_installed, packages))):
            marks.add(nodes.CALLS_C)
        # A library's own thread may be given the user's code by name, as a scheduler's is.
        if nodes.LIBRARY_FINDS_ANYTHING in marks and isinstance(walker, int) and nodes.USERS_CODE not in marks:
            marks.add(nodes.ANYTHING)
        if nodes.NOT_BEGUN in marks:
            return Found(None, nodes.NOT_BEGUN)
        unknown = (mark for mark in marks if mark.kind == nodes.UNKNOWN)
        gap = min(unknown, key=lambda mark: (mark == nodes.TORN, str(mark.value)), default=None)
        if not gap and not isinstance(walker, Dead):
            woken += [tid for tid, goals in self._goals.items() if goals is None]
        if len(woken) > MOST_WOKEN:
            return Found(None, nodes.TOO_LARGE)
        unlocks = any(map(self._holds_lock, descriptors))
        reach = Reach(
            threads=tuple(sorted(tid for tid in woken if tid != walker)),
            descriptors=tuple(sorted(descriptors)),
            ends=tuple(sorted(ends(descriptors))),
            guessed_ends=tuple(sorted(ends(descriptors) - ends(held))),
            unlocks=unlocks,
            guessed_unlocks=unlocks and not any(map(self._holds_lock, held)),
            semaphores=tuple(sorted(numbers(nodes.SEMAPHORE))),
            children=tuple(sorted(self._pids.get(child, child) for child in numbers(nodes.CHILD))),
            packages=tuple(sorted(packages)),
            native=not self._compiled.isdisjoint(packages),
            signals=nodes.SIGNALS in marks or {nodes.STARTS_PROGRAMS, nodes.NAMES_KILL} <= marks,
            raises=isinstance(walker, str) and nodes.RAISES in marks,
            exits=isinstance(walker, str) and nodes.EXITS in marks,
            users_code=nodes.USERS_CODE in marks,
            partial=gap is not None,
        )
        return Found(reach, gap)


def _compiled_packages(space: procfs.AddressSpace) -> set[str]:
    """Return the names that could be those of packages with compiled code: the parts of the libraries' paths."""
    paths = {mapping.path for mapping in space.mappings if "x" in mapping.permissions}
    return {"ctypes", *(part.partition(".")[0] for path in paths for part in path.split("/"))}


def _pids_as_we_see_them(pid: int) -> dict[int, int]:
    """Map the PIDs by which a process in another PID namespace knows itself and its descendants to ours."""

    def pids_of(process: int) -> list[str]:
        return procfs.fields(f"/proc/{process}/status").get("NSpid", "").split()

    level = len(pids_of(pid)) - 1
    if level < 1:
        return {}
    family = {stat.pid: pids_of(stat.pid) for stat in procfs.tree([pid])}
    return {int(pids[level]): ours for ours, pids in family.items() if len(pids) > level}
