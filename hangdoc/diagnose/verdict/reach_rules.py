"""Which threads and signal handlers of a process could come to touch what some thread waits for.

Each could, until its reach or the catalogue shows otherwise.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hangdoc.diagnose.threads.catalogued import is_in_library
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Group, Tie, Vertex
from hangdoc.libraries.source_files import package_of
from hangdoc.model.reach import Handler, Reach
from hangdoc.model.snapshot import Channel

TELLS_TO_STOP = ("TERM", "INT", "QUIT")
CRASHES = ("SEGV", "BUS", "FPE", "ILL", "ABRT")
NOTHING = Reach()
SYSTEM_LIBRARY = re.compile(r"/lib(64)?/|^\[")
KNOWN_WORK = ("framework", "runtime", "collective", "device-events", "task")


class Subject(NamedTuple):
    """What a thread waits for, in the terms in which reach is given.

    Who can reach a Python object is listed for each waiter, so `object` and `held lock` stand only for those whose
    reach says nothing.
    """

    kind: Literal[
        "anything", "object", "held lock", "native", "channel", "semaphore", "file lock", "process", "workers"
    ]
    names: frozenset[str | int] = frozenset()
    """The packages of a native wait or of the workers, the far end of a channel, a semaphore's inode, or some PIDs."""
    open_to_native: bool = False
    """Whether any compiled code might touch it."""
    inside: frozenset[str] = frozenset()
    """The trackers within whose code the thread waits."""
    may_be_told: bool = False
    """Whether a handler for SIGTERM or SIGINT that ends this wait would be the job's way of going on."""
    stale: bool = False
    """Whether the wait began after reach was read, so that any Python thread may be able to touch it."""
    own_process: bool = False
    """Whether it is asked for the waiter's own process."""
    within: frozenset[str] = frozenset()
    """The packages on the waiter's stack, whose threads are no strangers to its wait."""


class ReachRules:
    """Lists the threads and handlers that could end a wait, each with how strong its tie to that wait is."""

    def __init__(self, job: Job, assume_no_reach: bool) -> None:
        self._job, self._assume_no_reach = job, assume_no_reach
        self._trackers = {node.serves_only for node in job.nodes} - {""}
        self._reachers: dict[int, dict[int, list[Vertex]]] = {}

    def subject(self, waiter: Node, subject: Subject) -> Subject:
        """Return the subject with what follows from where this thread waits for it."""
        # Nobody tells a training step or a pool's result to stop waiting; a service waits in its own code.
        is_work = not waiter.roles.isdisjoint(("framework", "collective", "awaits-result", "task"))
        may_be_told = not (is_work or waiter.in_background)
        within = frozenset() if subject.kind == "held lock" else waiter.stack.packages_and_callers
        return subject._replace(inside=self.trackers_of(waiter), may_be_told=may_be_told, within=within)

    def trackers_of(self, waiter: Node) -> frozenset[str]:
        """Return the trackers within whose code a thread waits. One that merely wraps a loop, as tqdm does, is not."""
        if not self._trackers:
            return frozenset()
        site = waiter.stack.python_site
        library = package_of(site.file or "") if site else ""
        inside = (name for name in self._trackers if library in ("", name) and is_in_library(waiter.stack, name))
        return frozenset((*inside, *filter(None, [waiter.serves_only])))

    def native(self, waiter: Node) -> Subject:
        """Return the subject of a wait in compiled code, which is the packages that the thread is in.

        A job is never ended before its native stacks are read, so until then only what is known counts.
        """
        stack = waiter.stack
        site_is_installed = not stack.site or bool(package_of(stack.site.file or ""))
        unplaced = waiter.process.unwound and not (stack.has_native and site_is_installed)
        return self.subject(waiter, Subject("native", frozenset(stack.packages), unplaced))

    def channel(self, waiter: Node, channel: Channel) -> Subject:
        if not channel.far:
            return self.subject(waiter, Subject("anything"))
        # Libraries keep sockets and event descriptors where no Python object shows them.
        hidden = channel.kind != "pipe" and not channel.self_pipe
        return self.subject(waiter, Subject("channel", frozenset([channel.far]), hidden))

    def who_could(self, pid: int, subject: Subject) -> Iterator[tuple[Vertex, Tie | None]]:
        yield from ((node, self._tie(node, subject)) for node in self._job.living[pid])
        for handler in self._handlers(pid):
            if self._handler_counts(handler, subject) and _could(self.whole_reach_of(handler), subject):
                yield Group("handler", pid, handler.signal), Tie.UNCLEARED

    def reachers(self, waiter: Node, subject: Subject) -> list[Vertex]:
        """Return the threads and handlers that were seen to reach the very objects that this thread waits on."""
        if waiter.pid not in self._reachers:
            index = self._reachers[waiter.pid] = {}
            for vertex, reach in self._known_reaches(waiter.pid):
                for tid in reach.threads:
                    index.setdefault(tid, []).append(vertex)
        return [
            vertex
            for vertex in self._reachers[waiter.pid].get(waiter.thread.tid or 0, ())
            if isinstance(vertex, Node) or self._handler_counts(Handler(str(vertex.of)), subject)
            if not (isinstance(vertex, Node) and subject.kind == "native" and _only_names_the_framework(vertex))
        ]

    def was_sought(self, waiter: Node) -> bool:
        return self._assume_no_reach or waiter.thread.sought

    def whole_reach_of(self, handler: Handler) -> Reach | None:
        reach = NOTHING if self._assume_no_reach else handler.reach
        return None if not reach or reach.partial else reach

    def _whole_reach(self, node: Node) -> Reach | None:
        """Return the reach of a Python thread, or None if it is partial or compiled code could take it beyond that."""
        reach, site = NOTHING if self._assume_no_reach else node.thread.reach, node.stack.site
        in_a_call = node.wait.kind == "running" or (site is not None and site.kind == "native")
        if node.stack.has_python:
            # A thread that `threading` did not start may return to the code that called it.
            is_python = node.thread.daemon is not None or self._assume_no_reach
        else:
            # One that was caught as it began or ended has no Python frames, but may have inherited a reach.
            is_python = node.thread.daemon is None and not (node.stack.packages or self._assume_no_reach)
        return reach if reach and is_python and not (reach.partial or (reach.native and in_a_call)) else None

    def _tie(self, node: Node, subject: Subject) -> Tie | None:
        """Return whether a thread could touch the subject, or None if it was shown that it cannot."""
        stack, seen = node.stack, None if self._assume_no_reach else node.thread.reach
        if subject.kind == "workers" and (node.listed or node.works_for or not stack.has_python):
            return None
        match node.listed and node.listed.state.wakes:
            case "nothing":
                return None
            case "its library":
                return Tie.SEEN if node.serves_only in subject.inside else None
            case "its clients":
                return None if subject.kind in ("held lock", "file lock") else Tie.UNCLEARED
            case "native waits" if subject.kind not in ("native", "anything"):
                return None
            case "native waits":
                return Tie.STRANGER if stack.packages and stack.packages.isdisjoint(subject.within) else Tie.UNCLEARED
        if node.is_main:  # It is never walked. It is taken for the other end of whatever is shared between processes.
            in_same_call = subject.kind == "native" and not subject.names.isdisjoint(stack.packages)
            is_shared = subject.kind in ("channel", "semaphore", "file lock") and not subject.own_process
            return Tie.SEEN if in_same_call or is_shared else Tie.UNCLEARED
        if not stack.has_python and subject.kind in ("held lock", "process") and not node.process.blind:
            return None
        whole = self._whole_reach(node)
        if subject.kind == "anything" or (subject.kind == "channel" and node.hands_out_descriptors):
            if whole:
                return Tie.UNCLEARED
        elif not _could(whole, subject) and not (whole and whole.signals and subject.kind != "held lock"):
            # A library's compiled code may keep a callback where no walk finds it.
            return Tie.STRANGER if whole and whole.native and is_a_librarys(node, subject.within) else None
        # A library's thread that was seen to call the user's code, and was not read in full, is the user's.
        was_walked = (seen and not subject.stale and not (seen.partial and seen.users_code)) or not stack.has_python
        is_stranger = (
            was_walked and is_a_librarys(node, subject.within) and (stack.packages or subject.kind != "native")
        )
        # Many libraries name numpy or a framework somewhere in their code, which is far from reaching a wait in it.
        if seen and reaches(seen, subject) and not (is_stranger and subject.kind == "native"):
            return Tie.SEEN
        if subject.kind == "native" and not subject.names.isdisjoint(stack.packages_and_callers):
            return Tie.SEEN
        return Tie.STRANGER if is_stranger else Tie.UNCLEARED

    @staticmethod
    def _handler_counts(handler: Handler, subject: Subject) -> bool:
        if subject.kind == "process" and handler.signal in ("USR1", "USR2"):  # It may be told to end its child.
            return bool(handler.reach and handler.reach.signals and not handler.reach.partial)
        if subject.kind in ("held lock", "process"):  # Launchers pass every other signal on to their children.
            return handler.signal == "ALRM"
        return subject.may_be_told or handler.signal not in TELLS_TO_STOP

    def _handlers(self, pid: int) -> tuple[Handler, ...]:
        main = self._job.main(pid)
        if not main or main.in_background:
            return ()
        return tuple(handler for handler in main.process.handlers or () if handler.signal not in CRASHES)

    def _known_reaches(self, pid: int) -> Iterator[tuple[Vertex, Reach]]:
        if not self._assume_no_reach:
            yield from ((node, node.thread.reach) for node in self._job.living[pid] if node.thread.reach)
            yield from ((Group("handler", pid, each.signal), each.reach) for each in self._handlers(pid) if each.reach)


def is_a_librarys(node: Node, apart_from: frozenset[str]) -> bool:
    """Return whether a thread is in no code but that of libraries which hangdoc does not know, and not in these."""
    stack = node.stack
    is_known = node.listed or node.works_for or node.awaits_workers or not node.roles.isdisjoint(KNOWN_WORK)
    is_native = stack.has_native and not stack.has_python
    is_installed = stack.packages or (is_native and all(SYSTEM_LIBRARY.search(f.file or "") for f in stack.frames))
    return bool(is_installed) and not (stack.users or is_known) and stack.packages.isdisjoint(apart_from)


def _only_names_the_framework(node: Node) -> bool:
    """A tracker that imports a framework reaches the global objects which every call of it passes through."""
    return bool(node.serves_only and node.thread.reach and not node.thread.reach.users_code)


def _could(reach: Reach | None, subject: Subject) -> bool:
    if reach is None or subject.stale or (reach.native and subject.open_to_native):
        return True
    match subject.kind:
        case "channel":
            return not subject.names.isdisjoint(reach.ends)
        case "file lock":
            return reach.unlocks
        case "process" if reach.signals or any(end.endswith("ptmx") for end in reach.ends):
            return True  # Closing a process's terminal sends it SIGHUP.
        case "anything":
            return reach != Reach(users_code=reach.users_code)
    return reaches(reach, subject)


def reaches(reach: Reach, subject: Subject) -> bool:
    """Return whether the subject was seen in this reach. Python objects are asked for by the waiter's id.

    The user's code may keep a descriptor as a bare number. A library's data has small numbers of every kind.
    """
    match subject.kind:
        case "native" | "workers":
            return not subject.names.isdisjoint(reach.packages)
        case "channel":
            return not subject.names.isdisjoint({*reach.ends} - {*(() if reach.users_code else reach.guessed_ends)})
        case "semaphore":
            return not subject.names.isdisjoint(reach.semaphores)
        case "file lock":
            return reach.unlocks and (reach.users_code or not reach.guessed_unlocks)
        case "process":
            return not subject.names.isdisjoint(reach.children)
    return False
