"""Which threads and signal handlers of a process could come to touch what some thread waits for.

Each could, until its reach or the catalogue shows otherwise.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from hangdoc.diagnose.threads.catalogued import is_in_library
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Group, Vertex
from hangdoc.libraries.source_files import package_of
from hangdoc.model.reach import Handler, Reach
from hangdoc.model.snapshot import Channel

TELLS_TO_STOP = ("TERM", "INT", "QUIT")
CRASHES = ("SEGV", "BUS", "FPE", "ILL", "ABRT")
NOTHING = Reach()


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


class Touching:
    def __init__(self, job: Job, hopeful: bool) -> None:
        """If `hopeful`, no thread or handler is taken to reach anything. That shows whether reach is worth reading."""
        self._job, self._hopeful = job, hopeful
        self._trackers = {node.serves_only for node in job.nodes} - {""}
        self._reachers: dict[int, dict[int, list[Vertex]]] = {}
        self.mattered = False
        """Whether any answer so far has rested on reach, known or not."""

    def subject(self, waiter: Node, subject: Subject) -> Subject:
        """Return the subject with what follows from where this thread waits for it."""
        # Nobody tells a training step or a pool's result to stop waiting; a service waits in its own code.
        is_work = not waiter.roles.isdisjoint(("framework", "collective", "awaits-result", "task"))
        may_be_told = not (is_work or waiter.in_background)
        return subject._replace(inside=self.trackers_of(waiter), may_be_told=may_be_told)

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

    def who_could(self, pid: int, subject: Subject) -> Iterator[Vertex]:
        yield from (node for node in self._job.living[pid] if self._thread_could(node, subject))
        for handler in self._handlers(pid):
            if self._handler_counts(handler, subject) and _could(self.reach_of_handler(handler), subject):
                yield Group("handler", pid, handler.signal)

    def reachers(self, waiter: Node, subject: Subject) -> list[Vertex]:
        """Return the threads and handlers whose reach takes in the very objects that this thread waits on."""
        if waiter.pid not in self._reachers:
            index = self._reachers[waiter.pid] = {}
            for vertex, reach in self._known_reaches(waiter.pid):
                for tid in reach.threads:
                    index.setdefault(tid, []).append(vertex)
        return [
            vertex
            for vertex in self._reachers[waiter.pid].get(waiter.thread.tid or 0, ())
            if isinstance(vertex, Node) or self._handler_counts(Handler(str(vertex.of)), subject)
        ]

    def was_sought(self, waiter: Node) -> bool:
        return self._hopeful or waiter.thread.sought

    def reach(self, node: Node) -> Reach | None:
        """Return the reach of a Python thread, or None if compiled code could take it beyond that."""
        if node.thread.daemon is None:  # `threading` did not start it, so it may return to the code that called it.
            return None
        self.mattered = True
        reach = NOTHING if self._hopeful else node.thread.reach
        site = node.stack.site
        in_a_call = node.wait.kind == "running" or (site is not None and site.kind == "native")
        return None if not reach or (reach.native and in_a_call) else reach

    def reach_of_handler(self, handler: Handler) -> Reach | None:
        self.mattered = True
        return NOTHING if self._hopeful else handler.reach

    def _thread_could(self, node: Node, subject: Subject) -> bool:
        if subject.kind == "workers" and (node.listed or node.works_for or not node.stack.has_python):
            return False
        match node.listed and node.listed.state.wakes:
            case "nothing":
                return False
            case "its library":
                return node.serves_only in subject.inside
            case "its clients":
                return subject.kind not in ("held lock", "file lock")
            case "native waits":
                return subject.kind in ("native", "anything")
        if node.is_main or subject.kind == "anything":
            return True
        if not node.stack.has_python:
            return subject.kind not in ("held lock", "process") or node.process.blind
        if subject.kind == "channel" and node.hands_out_descriptors:
            return True
        reach = self.reach(node)
        return _could(reach, subject) or bool(reach and reach.signals and subject.kind != "held lock")

    @staticmethod
    def _handler_counts(handler: Handler, subject: Subject) -> bool:
        if subject.kind == "process" and handler.signal in ("USR1", "USR2"):  # It may be told to end its child.
            return bool(handler.reach and handler.reach.signals)
        if subject.kind in ("held lock", "process"):  # Launchers pass every other signal on to their children.
            return handler.signal == "ALRM"
        return subject.may_be_told or handler.signal not in TELLS_TO_STOP

    def _handlers(self, pid: int) -> tuple[Handler, ...]:
        main = self._job.main(pid)
        if not main or main.in_background:
            return ()
        return tuple(handler for handler in main.process.handlers or () if handler.signal not in CRASHES)

    def _known_reaches(self, pid: int) -> Iterator[tuple[Vertex, Reach]]:
        for node in self._job.living[pid]:
            if node.stack.has_python and not (node.serves_only or node.relays_for) and (reach := self.reach(node)):
                yield node, reach
        for handler in self._handlers(pid):
            if reach := self.reach_of_handler(handler):
                yield Group("handler", pid, handler.signal), reach


def _could(reach: Reach | None, subject: Subject) -> bool:
    if reach is None or subject.stale or (reach.native and subject.open_to_native):
        return True
    match subject.kind:
        case "native" | "workers":
            return not subject.names.isdisjoint(reach.packages)
        case "channel":
            return not subject.names.isdisjoint(reach.ends)
        case "semaphore":
            return not subject.names.isdisjoint(reach.semaphores)
        case "file lock":
            return reach.unlocks
        case "process":
            # Closing a process's terminal sends it SIGHUP.
            hangs_up = any(end.endswith("ptmx") for end in reach.ends)
            return reach.signals or hangs_up or not subject.names.isdisjoint(reach.children)
    return subject.kind == "anything" and reach != NOTHING
