"""A snapshot, indexed: each thread with its stack and its roles, and each process with its children."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hangdoc.diagnose.threads.callers import note_callers
from hangdoc.diagnose.threads.catalogued import Listed, Listing, built_in
from hangdoc.diagnose.threads.pools import Pools
from hangdoc.diagnose.threads.roles import Role, Roles, knowledge
from hangdoc.diagnose.threads.stacks import Stack, Stacks, users_line
from hangdoc.libraries.hidden_waits import pool_of
from hangdoc.libraries.source_files import is_asyncio_file
from hangdoc.model.culprit import Culprit
from hangdoc.model.snapshot import UNRAISED, Event, Process, Snapshot, Task, Thread, Wait, WaitKind

HOUSEKEEPING: frozenset[Role] = frozenset(["housekeeping"])


@dataclass(slots=True, eq=False)
class Node:
    process: Process
    thread: Thread
    stack: Stack
    roles: frozenset[Role]
    listed: Listed | None = None
    """Its entry in the catalogue of bystanders."""
    echoes: bool = False
    """Whether it is a library's native thread that was last woken along with one of that process's idle timers."""
    task: Task | None = None
    """For an asyncio task, what was read of it. `thread` then says the same in a thread's terms."""
    awaits_workers: str = ""
    """The library for whose workers it waits, where that library hides the wait."""
    has_no_timeout: bool = False
    """Whether that wait is known to have no timeout."""
    works_for: str = ""
    """The library of that kind for which it runs a task."""
    polls_tasks: "tuple[Node, ...]" = ()
    """For a main thread that only polls, the tasks that process pools below it have begun."""
    without_workers_for: float | None = None
    """Seconds for which it has waited for a cluster whose last worker has left."""
    beside_keep_alives: bool = False
    """Whether a thread of its process sends keep-alives, which the kernel does not tell from this one's messages."""
    crash_loop_seconds: float | None = None
    """For a worker that is about to die as others did, or the thread that replaces it: how long that has lasted."""

    # Every rule reads these of every thread, and a property would cost a call each time.
    pid: int = field(init=False)
    wait: Wait = field(init=False)
    is_main: bool = field(init=False)

    def __post_init__(self) -> None:
        self.pid, self.wait, self.is_main = self.process.pid, self.thread.wait, self.thread.tid == self.process.pid

    @property
    def in_background(self) -> bool:
        return not self.roles.isdisjoint(("housekeeping", "runtime", "abandoned"))

    @property
    def serves_only(self) -> str:
        """For a tracker's thread, its library. It ends no wait outside that, and is like any thread for one inside."""
        return self.listed.library if self.listed and self.listed.state.wakes == "its library" else ""

    @property
    def relays_for(self) -> str:
        """For a thread that carries messages between a library's clients and its workers, that library."""
        if not self.listed or self.listed.state.wakes != "its clients":
            return ""
        return pool_of(self.listed.library) or self.listed.library

    @property
    def only_passes_on(self) -> bool:
        """Whether it runs to any purpose only when another thread wakes it, so that its timers count for nothing."""
        return self.in_background and not self.serves_only

    @property
    def only_looks_at_workers(self) -> bool:
        """Whether it tends a pool and is not starting a worker. It spins for as long as a result goes unread."""
        return "tends-workers" in self.roles and "starts-a-worker" not in self.roles

    @property
    def only_keeps_alive(self) -> bool:
        return self.listed is not None and self.listed.state.wakes == "nothing"

    @property
    def hands_out_descriptors(self) -> bool:
        """Whether it is the listener from which a worker fetches the descriptors among its arguments."""
        listens = any(channel.kind == "listener" for channel in self.wait.channels)
        return listens and self.listed is not None and self.only_passes_on and self.stack.has_python

    @property
    def is_starting(self) -> bool:
        """Whether it is a worker that has yet to unpickle its arguments, and so to open the semaphores among them."""
        is_worker = self.is_main and ("worker" in self.roles or "--multiprocessing-fork" in self.process.command)
        if not is_worker or "exiting" in self.roles:
            return False
        return not any(text.endswith("/process.py:_bootstrap") for text in self.stack.labels)

    @property
    def holds_up_exit(self) -> bool:
        """Whether Python's exit waits for this thread: `threading` started it, and it is not known to be a daemon."""
        outermost = self.stack.outermost
        started = outermost is not None and outermost.function.endswith("_bootstrap")
        return not self.is_main and (self.thread.daemon is False or (started and self.thread.daemon is None))

    @property
    def polls_for_a_child(self) -> bool:
        """Whether it waits for a child with a timeout, which `subprocess` does in a loop that sleeps."""
        return self.wait.kind == "sleep" and "subprocess.py:" in self.stack.call

    @property
    def at_prompt(self) -> bool:
        reading = self.wait.kind != "write"
        return reading and any(channel.kind in ("terminal", "stdin") for channel in self.wait.channels)

    @property
    def may_wait_for_own_process(self) -> bool:
        """Whether the other end of its channel is in its own process. Who has a FIFO open is not known."""
        return self.pid in self.wait.processes or any(channel.kind == "fifo" for channel in self.wait.channels)

    @property
    def culprit(self) -> Culprit | None:
        return users_line(self.pid, self.stack.users)

    @property
    def last_progress(self) -> float | None:
        """Seconds since the thread last made progress, or None if it has made none.

        Wake-ups and small messages count as heartbeats, not progress, in a thread that only passes work on, in one that
        polls for its peers or its workers, and in a library's native thread until its stack has been read.
        """
        if self.crash_loop_seconds is not None or (self.listed and self.relays_for) or self.only_looks_at_workers:
            return self.crash_loop_seconds
        if self.without_workers_for is not None:
            return self.without_workers_for
        activity = self.thread.activity
        computed = None if activity.spinning else activity.computed
        unread = self.process.python and not (self.stack.frames or self.is_main or self.process.blind)
        polls = self.awaits_workers or "rendezvous" in self.roles or "messenger" in self.roles
        moved = None if self.only_passes_on or unread or self.echoes or polls else activity.moved
        if moved is not None and self.beside_keep_alives:
            moved = max(moved, activity.chatter_for)
        return moved if computed is None else computed if moved is None else min(computed, moved)


class Job:
    def __init__(self, snapshot: Snapshot, bystanders: Sequence[Listed] = ()) -> None:
        """`bystanders` is the catalogue in force; by default, the built-in one."""
        self.snapshot = snapshot
        self.processes = {process.pid: process for process in snapshot.processes}
        everyone = [(process, thread) for process in snapshot.processes for thread in process.threads]
        tasks = [(process, task) for process in snapshot.processes for task in process.tasks or ()]
        frames = [*(thread.frames for _, thread in everyone), *(task.frames for _, task in tasks)]
        self.stacks = Stacks(frames, knowledge().plumbing)
        roles, listing = Roles(self.stacks), Listing(self.stacks, bystanders or built_in())
        self.nodes: list[Node] = []
        self.living: dict[int, list[Node]] = {pid: [] for pid in self.processes}
        self._by_id: dict[tuple[int, int | None], Node] = {}
        for (process, thread), stack in zip(everyone, self.stacks.each, strict=False):
            own, listed = roles.of(process, thread, stack), listing.of(process, thread, stack)
            self.nodes.append(node := Node(process, thread, stack, own | HOUSEKEEPING if listed else own, listed))
            if thread.tid is not None:
                self.living[process.pid].append(node)
                self._by_id[process.pid, thread.tid] = node
        self.tasks: list[Node] = []
        """The asyncio tasks, which are not among `nodes`."""
        for (process, task), stack in zip(tasks, self.stacks.each[len(everyone) :], strict=True):
            thread = _as_thread(task)
            self.tasks.append(node := Node(process, thread, stack, roles.of(process, thread, stack), task=task))
            self._by_id[process.pid, task.id] = node
        self.with_keep_alives = {node.pid for node in self.nodes if node.listed and node.only_keeps_alive}
        for pid, nodes in self.living.items():
            _note_echoes(nodes)
            for node in nodes if pid in self.with_keep_alives else ():
                node.beside_keep_alives = True
        if (pools := Pools(self.stacks)).present:
            self._note_pools(pools)
        self.has_pace = any(process.pace for process in snapshot.processes)
        self.children: dict[int, list[int]] = {}
        for process in snapshot.processes[1:]:
            self.children.setdefault(process.ppid, []).append(process.pid)
        self.roots = [p.pid for index, p in enumerate(snapshot.processes) if not index or (p.ppid == 0 and p.threads)]
        """The PID of the job's first process; for a job on many machines, that of each machine."""
        self.dead = {event.pid for event in snapshot.history if event.kind == "death"}
        self._events: dict[int, list[Event]] = {}
        for event in snapshot.history:
            if event.kind not in UNRAISED:
                self._events.setdefault(event.pid, []).append(event)
        for process in snapshot.processes:
            if process.losing_workers_for is not None:
                self._note_losses(process)
            for started in process.stage.threads if process.stage else ():
                if started.is_given_up and (thread_of_test := self._by_id.get((process.pid, started.tid))):
                    thread_of_test.roles |= {"given-up"}
            pace, main = process.pace, self.main(process.pid)
            polls = pace and pace.is_overdue(snapshot.stall) and pace.polling_for is not None
            if main and polls and not main.thread.activity.spinning:
                main.roles |= {"overdue"}
        note_callers(self)

    def main(self, pid: int) -> Node | None:
        return self._by_id.get((pid, pid))

    def holder(self, node: Node) -> Node | None:
        holder = node.thread.wait.holder
        return None if holder is None else self._by_id.get((node.process.pid, holder))

    def awaited_tasks(self, node: Node) -> list[Node]:
        found = (self._by_id.get((node.pid, each)) for each in (node.task.awaits if node.task else ()))
        return list(filter(None, found))

    def loop_of(self, node: Node) -> Node | None:
        """Return the thread that runs a task's event loop."""
        return self._by_id.get((node.pid, node.task.loop)) if node.task else None

    def with_event_loops(self) -> list[int]:
        """Return the processes in which an event loop runs, other than a tracker's."""
        in_loops = (
            node.pid
            for node in self.nodes
            if node.stack.has_python and not node.serves_only
            if any(is_asyncio_file(frame.file or "") for frame in node.stack.frames)
        )
        return list(dict.fromkeys(in_loops))

    def events(self, pid: int) -> list[Event]:
        return self._events.get(pid, [])

    def tree(self, pid: int) -> Iterator[int]:
        queue, seen = [pid], {pid}
        for parent in queue:
            yield parent
            queue += [child for child in self.children.get(parent, ()) if child not in seen]
            seen.update(self.children.get(parent, ()))

    def lineage(self, pid: int) -> list[int]:
        """Return the PID and those of its ancestors, up to and including the first that is not watched."""
        found = [pid]
        while (process := self.processes.get(found[-1])) and process.ppid not in found:
            found.append(process.ppid)
        return found

    def is_service(self, pid: int) -> bool:
        """Return whether a process has left the job's tree and listens for clients, as any other server does."""
        return self.processes[pid].listens and set(self.roots).isdisjoint(self.lineage(pid))

    def has_idle_device(self, pid: int) -> bool:
        """Return whether the process's devices were seen idle for `--stall`."""
        idle_for = self.processes[pid].gpu.idle_for
        return idle_for is not None and idle_for >= self.snapshot.stall

    def has_inherited_rank(self, process: Process) -> bool:
        """Return whether the process is a rank's worker, which has that rank's variables."""
        parent = self.processes.get(process.ppid)
        if process.forked and process.rank in self.snapshot.lost_ranks:
            return True
        return bool(parent and parent.python and parent.rank == process.rank and not self.is_launcher(parent.pid))

    def is_helper(self, pid: int) -> bool:
        """Return whether the catalogue lists the process as a tracker's."""
        main = self.main(pid)
        return bool(main and main.serves_only)

    def is_daemon(self, pid: int) -> bool:
        """Return whether the process is one of a library's daemons, or a worker with nothing to do."""
        main = self.main(pid)
        return bool(main and main.relays_for) and not any(node.works_for for node in self.living[pid])

    def is_launcher(self, pid: int) -> bool:
        main = self.main(pid)
        if not main or not self.children.get(pid) or main.wait.kind == "stopped":
            return False
        pauses = main.wait.kind == "signal" and "CHLD" in main.process.catches
        traces = any(self.processes[child].traced_by_parent for child in self.children[pid])
        return "launcher" in main.roles or pauses or traces or (main.wait.kind == "child" and not main.process.python)

    def _note_pools(self, pools: Pools) -> None:
        """Mark the threads that wait for a library's workers and those that work for it, by their tasks too."""
        with_users_tasks = {self.loop_of(task) for task in self.tasks if task.stack.users}
        for node in self.nodes:
            if node in with_users_tasks and node.relays_for:
                node.works_for, node.listed, node.roles = node.relays_for, None, node.roles - HOUSEKEEPING
            elif not node.listed:
                node.works_for = pools.employer_of(node.stack)
                node.awaits_workers = pools.awaited_by(node.stack, node.wait.kind)
                node.has_no_timeout = node.thread.no_timeout
        for task in self.tasks:
            loop, name = self.loop_of(task), pools.awaited_by(task.stack, task.wait.kind)
            if name and loop and "event-loop" in loop.roles and loop not in with_users_tasks:
                loop.awaits_workers, loop.has_no_timeout = name, task.thread.no_timeout
        for node in self.nodes:
            if node.works_for:
                node.roles |= {"task", "task-awaits-tasks" if node.awaits_workers else "task-in-pool"}
            if node.awaits_workers:
                node.roles |= {"awaits-result", "futile-timeout"} if node.has_no_timeout else {"awaits-result"}

    def _note_losses(self, parent: Process) -> None:
        """Mark the work that goes into workers which die as fast as they start, unless one of them has lasted."""
        mains = filter(None, map(self.main, self.tree(parent.pid)))
        # A process that has only just been started shows nothing of what it is to become.
        others = [main for main in mains if main.pid != parent.pid and not main.relays_for]
        young = [main for main in others if (age := main.process.age) is not None and age < self.snapshot.stall]
        if any("worker" in main.roles and main not in young for main in others) or not (own := self.main(parent.pid)):
            return
        own.roles |= {"loses-workers"}
        tending = (node for node in self.living[parent.pid] if "tends-workers" in node.roles)
        for node in (*tending, *(node for main in young for node in self.living[main.pid])):
            node.crash_loop_seconds = parent.losing_workers_for


def _as_thread(task: Task) -> Thread:
    kinds: dict[str, WaitKind] = {"nothing": "running", "sleep": "sleep", "tasks": "join"}
    holder = next(iter(task.awaits), None)
    wait = Wait(kinds.get(task.waits, "lock"), task.timed, holder, task.abandoned, task.taken_at, detail=task.lock)
    return Thread(task.id, task.frames, task.name, wait, no_timeout=task.no_timeout, borrows=task.borrows)


def _note_echoes(nodes: list[Node]) -> None:
    """Mark the threads that a catalogued timer wakes to no purpose, as tf.data's tuner does its loaders."""
    native = [node for node in nodes if not node.stack.has_python and not node.is_main]
    ticks = {node.thread.activity.ran for node in native if node.listed and node.wait.timed} - {None}
    if ticks and not any("runtime" in node.roles for node in native):  # A peer's messages could be what wakes them.
        for node in native:
            node.echoes = node.wait.kind == "futex" and node.thread.activity.moved in ticks
