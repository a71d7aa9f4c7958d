"""Read the waits, lock holders and Python stacks of one process. Outside a sandbox, nothing here stops it."""

import signal
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.capture import pthreads, ranks
from hangdoc.capture.alarms import alarm_of
from hangdoc.capture.cpython.borrowing import thread_borrows
from hangdoc.capture.cpython.digest import digest
from hangdoc.capture.cpython.file_names import with_file_names
from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.capture.cpython.locks import Locks
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.pyspy import PythonStack
from hangdoc.capture.cpython.runtime import Runtime, find_runtime
from hangdoc.capture.cpython.stacks import Dump, dump_stacks
from hangdoc.capture.sharing import Sharing
from hangdoc.capture.tools import ToolFailed
from hangdoc.capture.waits import Waits
from hangdoc.libraries.hidden_waits import timeout_variable
from hangdoc.linux import access, ancestor, procfs, sandbox
from hangdoc.linux.memory import Memory
from hangdoc.linux.tasks import Task, read_tasks
from hangdoc.model.look import ProcessLook, ThreadCounts
from hangdoc.model.reach import Handler
from hangdoc.model.snapshot import SCRIPT, Frame, Process, Thread, Wait

MOST_DIGESTS = 16
DEEPEST_HIDDEN_WAIT = 8
"""A wait that a library hides is among this many innermost frames."""
USUALLY_CAUGHT = ("INT", "SEGV", "BUS", "FPE", "ILL", "ABRT")
"""Python catches the first of these signals by default. Libraries catch the others to tell of a crash."""


class Reading(NamedTuple):
    """All that was read of a process, with what only serves to read more of it."""

    process: Process
    """Its threads have their Python frames only, and no activity."""
    tasks: dict[int, Task]
    stacks: dict[int, PythonStack]
    runtime: Runtime | None
    dump: Dump | None
    socket_bytes: dict[str, int]
    digests: dict[int, int]
    """For each thread that runs in a native call, a hash that differs from one call to the next."""
    stop_costs: dict[int, int]
    run: str = ""
    """What it has in common with the other ranks of its job."""

    def as_data(self, scheduler_now: float | None) -> ProcessLook:
        """Return what a tracker needs. Given the scheduler's clock, that includes how long each thread has waited."""
        counts = []
        for tid, task in self.tasks.items():
            blocked_for = None
            if scheduler_now and task.last_scheduled and task.state != "R":
                blocked_for = round(max(0.0, scheduler_now - task.last_scheduled), 3)
            pointer = task.syscall.sp if task.syscall else None
            figures = (task.read, task.written, pointer, task.blocks, self.digests.get(tid), blocked_for)
            counts.append(ThreadCounts(tid, task.state, task.counters, *figures))
        return ProcessLook(self.process, tuple(counts), self.socket_bytes, self.stop_costs)


def look_at(stat: procfs.Stat, sharing: Sharing, before: Reading | None) -> Reading:
    pid = stat.pid
    tasks = read_tasks(pid, before.tasks if before else {})
    status = procfs.fields(f"/proc/{pid}/status")
    # A thread that is stuck in the kernel may hold the lock that reading the command line needs.
    command = before.process.command if before and stat.state == "D" else procfs.command(pid)
    if before and not command:  # The kernel is taking it apart, and what is left would only replace better evidence.
        return before
    with Memory(pid) as memory:
        runtime = before.runtime if before and before.process.command == without_notify_urls(command) else None
        runtime = runtime if runtime and runtime.layout else find_runtime(pid, sharing.space(pid), memory)
        readable = access.may_read(pid) or (not runtime and ancestor.can_read(pid))
        gaps = [] if readable else [f"Its waits and stacks cannot be read: {access.denial(pid)}."]
        dump = before.dump if before and before.tasks == tasks and not sandbox.hides_calls() else None
        tids = _own_thread_ids(pid, tasks, status)
        if runtime and dump is None and not gaps:
            try:
                dump = dump_stacks(pid, tasks, tids, memory, runtime)
            except ToolFailed as error:
                gaps.append(f"No Python stacks: {error}.")
        stacks, vanished = _pair_with_threads(dump.stacks if dump else [], memory, tids)
        gaps += dump.gaps if dump else ()
        if vanished and not stacks:
            gaps.append("Its Python stacks could not be matched to its threads.")
        interpreter = Interpreter(Objects(memory, runtime.layout), stacks) if runtime and runtime.layout else None
        if interpreter:
            interpreter.stacks = stacks = with_file_names(interpreter)
        blind = bool(gaps)
        if runtime and not runtime.layout:
            gaps.append(f"No holders of Python locks: the structures of Python {runtime.version} are not known.")
        gil = next((Wait("gil", True, tid) for tid, stack in stacks.items() if stack.owns_gil), None)
        locks = Locks(pid, interpreter) if interpreter else None
        waits = Waits(pid, memory, sharing, tids, locks, gil, runtime.image if runtime else range(0))
        found, caught = {tid: waits.of(task) for tid, task in tasks.items()}, int(status.get("SigCgt", "0"), 16)
        stop_costs: dict[int, int] = {}
        if runtime and interpreter and sandbox.hides_calls():
            from hangdoc.capture.sandboxed import held_locks, stop_lock_waiters

            calls, stop_costs = stop_lock_waiters(pid, interpreter, tasks)
            at_locks = {tid: waits.of(tasks[tid]._replace(syscall=call)) for tid, call in calls.items()}
            held, caught = held_locks(pid, interpreter, at_locks, runtime.image)
            found |= held
        threads = [_thread(tid, task.name, stacks.get(tid), found[tid], interpreter) for tid, task in tasks.items()]
        threads += [_thread(None, "", stack, Wait("unknown"), None) for stack in vanished if stack.frames]
        sockets = sharing.sockets(pid)
        variables = procfs.environment(pid)
        if interpreter and (sockets or not variables):
            variables |= interpreter.environment(ranks.VARIABLES)
        (rank, world_size), run = ranks.rank_of(variables), ranks.run_of(variables)
        if before and rank is None:  # A Python that is finalising no longer shows what it had set.
            rank, world_size, run = before.process.rank, before.process.world_size, before.run
        main = stacks.get(pid)
        in_script = main and main.frames and main.frames[-1].name in SCRIPT
        in_calls = [tid for tid, stack in stacks.items() if tasks[tid].state == "R" and not stack.owns_gil]
        digests = {tid: digest(interpreter, tid) for tid in in_calls[:MOST_DIGESTS]} if interpreter else {}
        uncaught = interpreter.uncaught() if interpreter and not in_script else None
    process = Process(
        pid=pid,
        threads=tuple(sorted(threads, key=lambda thread: thread.tid != pid)),
        ppid=stat.ppid,
        name=stat.name,
        command=without_notify_urls(command),
        python=runtime and runtime.version,
        rank=rank,
        world_size=world_size,
        forked=bool(stat.flags & procfs.FORKED_WITHOUT_EXEC),
        catches=tuple(number.name[3:] for number in signal.Signals if caught >> number - 1 & 1),
        traced=status.get("TracerPid", "0") != "0",
        traced_by_parent=status.get("TracerPid") == str(stat.ppid) != "0",
        devices=sharing.devices(pid),
        socket_peers=tuple(sorted({peer for channel in sockets for peer in channel.peers} - {pid})),
        outside_sockets=any(channel.kind == "socket" and channel.outside for channel in sockets),
        listens=any(channel.kind == "listener" for channel in sockets),
        clients=sharing.clients(sockets),
        uncaught=uncaught,
        blind=blind,
        inner_pid=next((inner for inner, ours in tids.items() if ours == pid != inner), None),
        gaps=(*gaps, *waits.gaps),
    )
    if runtime:
        process = replace(
            process, handlers=tuple(Handler(name) for name in process.catches if name not in USUALLY_CAUGHT)
        )
    else:
        process = replace(process, alarm=alarm_of(process, stat.started))
    return Reading(process, tasks, stacks, runtime, dump, sharing.socket_bytes(pid), digests, stop_costs, run)


def safe_to_stop(reading: Reading) -> list[int]:
    """Return the waiting threads that a stop cannot harm, for where /proc does not show their calls."""
    if not (sandbox.hides_calls() and reading.runtime and reading.runtime.layout):
        return []
    from hangdoc.capture.sandboxed import threads_at_locks

    with Memory(reading.process.pid) as memory:
        return threads_at_locks(Interpreter(Objects(memory, reading.runtime.layout), reading.stacks))


def own_variables(reading: Reading) -> dict[str, str]:
    """Return `os.environ` as it is now."""
    if not (reading.runtime and reading.runtime.layout):
        return {}
    with Memory(reading.process.pid) as memory:
        return Interpreter(Objects(memory, reading.runtime.layout), reading.stacks).environment()


def without_notify_urls(command: tuple[str, ...]) -> tuple[str, ...]:
    """Mask the URLs of a hangdoc inside the job. They are secrets even where nothing else is redacted."""
    return tuple(
        "[redacted]" if before == "--notify" else "--notify=[redacted]" if word.startswith("--notify=") else word
        for before, word in pairwise(("", *command))
    )


def _thread(
    tid: int | None, name: str, stack: PythonStack | None, wait: Wait, interpreter: Interpreter | None
) -> Thread:
    if not stack:
        return Thread(tid, name=name, wait=wait)
    frames = tuple(Frame("python", frame.name, frame.filename, frame.line) for frame in stack.frames)
    thread = Thread(tid, frames, stack.thread_name or name, wait)
    if not (interpreter and tid):
        return thread
    if any(timeout_variable(frame.filename, frame.name) for frame in stack.frames[:DEEPEST_HIDDEN_WAIT]):
        from hangdoc.capture.cpython.timeouts import waits_without_timeout

        thread = replace(thread, no_timeout=waits_without_timeout(interpreter, tid))
    return replace(thread, daemon=interpreter.is_daemon(tid), borrows=thread_borrows(interpreter, tid, frames))


def _own_thread_ids(pid: int, tasks: dict[int, Task], status: dict[str, str]) -> dict[int, int]:
    """Map the ids that the process knows its threads by, in its own PID namespace, to ours."""
    if len(status.get("NSpid", "").split()) < 2:
        return {tid: tid for tid in tasks}
    inner = {tid: procfs.fields(f"/proc/{pid}/task/{tid}/status").get("NSpid", "").split() for tid in tasks}
    return {int(ids[-1]): tid for tid, ids in inner.items() if ids}


def _pair_with_threads(
    dump: list[PythonStack], memory: Memory, tids: dict[int, int]
) -> tuple[dict[int, PythonStack], list[PythonStack]]:
    """Return the stacks of living threads by id, and the stacks whose thread has vanished."""
    stacks: dict[int, PythonStack] = {}
    vanished = []
    for stack in dump:
        # py-spy's own id is missing before 3.11, and stale after a fork; it serves where libc is not glibc.
        tid = tids.get(pthreads.tid_of(memory, stack.thread_id) or 0) or tids.get(stack.os_thread_id or 0)
        if tid is None or (tid in stacks and stacks[tid].frames):
            vanished.append(stack)
        else:
            stacks[tid] = stack
    return stacks, vanished
