"""Threads, waits and past events, in words."""

import os
import re

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.labels import bare_name
from hangdoc.diagnose.threads.libraries import lock_keeper, standard_module
from hangdoc.diagnose.threads.stacks import library_of, users_frames
from hangdoc.formats.units import format_duration, plural
from hangdoc.libraries.source_files import CELL
from hangdoc.model.culprit import Culprit
from hangdoc.model.snapshot import Channel, Event, Frame

LOCKS = {"lock": "a Lock", "rlock": "an RLock", "mutex": "a mutex", "rwlock": "a read-write lock", "gil": "the GIL"}
FIXED = {
    "sleep": "sleeps",
    "shutdown": "waits for every non-daemon thread to end",
    "semaphore": "waits on a multiprocessing lock, queue or event",
    "shared-memory": "waits on shared memory",
    "signal": "waits for a signal",
    "stopped": "is stopped",
}
WRAPPERS = re.compile(
    r"^(\w+ )?(std|absl)::|operator\(\)|pybind11|Thread(Fn|Entry)|::CreateThread"
    r"|^(_start|main|clone3?)$|(^|\.)(wrapper|error_handler)$"
)
MOST_LISTED = 4


def who(job: Job, node: Node) -> str:
    thread, process = node.thread, node.process
    if node.task:
        name = _task(thread.name)
    elif thread.tid is None:
        name = "a vanished thread"
    elif node.is_main:
        name = "MainThread" if process.python else process.name or "the main thread"
    else:
        named = thread.name and thread.name != process.name and not thread.name.startswith("Dummy-")
        name = f"{thread.name} ({thread.tid})" if named else f"thread {thread.tid}"
    if len(job.processes) == 1:
        return name
    if process.rank is None:
        return f"{name} of process {process.pid}"
    return f"{name} of {f'worker {process.pid} of ' if job.has_inherited_rank(process) else ''}rank {process.rank}"


def _task(name: str) -> str:
    return name if name.startswith("Task-") else f"Task {name}".strip()


def line(frame: Frame | Culprit) -> str:
    if cell := CELL.match(frame.file or ""):
        return f"cell In[{cell[1]}]" + (f", line {frame.line}" if frame.line else "")
    return os.path.basename(frame.file or "?") + (f":{frame.line}" if frame.line else "")


def place(frame: Frame | Culprit) -> str:
    return f"{line(frame)} in {frame.function}"


def mention(job: Job, node: Node) -> str:
    """Name a thread by its innermost frame of the user's code, or else by its own name."""
    if culprit := node.culprit:
        return f"{culprit.function}() at {line(culprit)}"
    return who(job, node)


def short_name(function: str, parts: int = 2) -> str:
    """A C++ name without its return type, template arguments, parameters and outer namespaces."""
    name, depth = [], 0
    for character in function.replace("(anonymous namespace)::", "").replace("operator()", "operator"):
        depth += character in "<({["
        if not depth:
            name.append(character)
        depth -= depth > 0 and character in ">)}]"
    words = "".join(name).replace(" const", "").split()
    return "::".join([part for part in (words[-1] if words else function).split("::") if part][-parts:])


def where(node: Node) -> str:
    """Return the few frames that say most about where a thread is, outermost first."""
    stack = node.stack
    telling = [stack.frames[index] for index in stack.telling]
    inside = telling[: telling.index(stack.users[0])] if stack.users and stack.users[0] in telling else telling
    inside = [frame for frame in inside if frame.function != "??" and not WRAPPERS.search(frame.function)]
    chosen = [*stack.users[:1], *inside[1:][-1:], *inside[:1], *filter(None, [stack.called])]
    if not chosen:
        python = [frame for frame in stack.frames if frame.kind == "python"]
        chosen = [f for f in reversed(python) if "_bootstrap" not in f.function][:2] or [*telling[:1]]
    names = [_name(frame, frame in stack.users[:1]) for frame in chosen or stack.frames[:1]]
    return " \N{RIGHTWARDS ARROW} ".join(dict.fromkeys(names))


def _name(frame: Frame, with_line: bool) -> str:
    if frame.kind == "python":
        return f"{bare_name(frame)} ({line(frame)})" if with_line else frame.function
    return os.path.basename(frame.file or "??") if frame.function == "??" else short_name(frame.function)


def lock_name(node: Node) -> str:
    """Name the lock that a thread waits for: by what keeps it, unless the user's own code has a name for it."""
    wait, keeper, kept_by = node.wait, lock_keeper(node), node.thread.lock_of
    if wait.detail == "an import lock":
        return f"the import lock of module {kept_by}" if kept_by else wait.detail
    if keeper and wait.kind in ("lock", "rlock"):
        return f"the lock of {keeper}'s {kept_by}" if kept_by else f"a lock of {keeper}'s"
    if wait.detail:
        return wait.detail if " " in wait.detail else f"`{wait.detail}`"
    return LOCKS.get(wait.kind, "a lock")


def waits(job: Job, node: Node) -> str:
    wait = node.wait
    if node.thread.tid is None:
        return "has no OS thread any more"
    if node.awaits_workers:
        return f"waits for the workers of {node.awaits_workers}"
    text = FIXED.get(wait.kind) or _waits(job, node)
    if wait.timed and wait.kind not in ("sleep", "gil"):
        left = wait.expires_in
        text += f", for up to {format_duration(left)} more" if left and left > 1 else ", with a timeout"
    return text


def _waits(job: Job, node: Node) -> str:
    wait, holder = node.wait, job.holder(node)
    if node.task and not holder:
        abandoned = ", which nothing is left to complete" if node.task.abandoned else ""
        return "is ready to run" if wait.kind == "running" else f"awaits a future{abandoned}"
    if node.task and wait.kind == "join":
        count = sum(each.task.alike for each in job.awaited_tasks(node) if each.task)
        return f"awaits {who(job, holder)}" if holder and count == 1 else f"awaits {plural(count, 'task')}"
    if wait.kind == "join":
        return f"waits for {who(job, holder) if holder else 'a thread'} to end"
    if wait.kind in LOCKS and (holder or wait.holder_gone or wait.kind != "lock" or _is_named(node)):
        lock = lock_name(node)
        if not holder:
            return f"waits for {lock}" + (", whose holder no longer exists" if wait.holder_gone else "")
        taken = f", taken at {line(wait.taken_at)} in {bare_name(wait.taken_at)}" if wait.taken_at else ""
        return (
            f"waits for {lock}, {'which it holds itself' if holder is node else f'held by {who(job, holder)}'}{taken}"
        )
    match wait.kind:
        case "running":
            return "spins" if node.thread.activity.spinning else "is running"
        case "lock" | "futex":
            return "waits in a collective" if "collective" in node.roles else "waits for another thread"
        case "child":
            return f"waits for {_processes(job, node, wait.peers, wait.outside)} to end"
        case "file-lock":
            return f"waits for the lock on {wait.detail}, held by {_processes(job, node, wait.peers, wait.outside)}"
        case "read" | "write" | "poll":
            channels = " or ".join(list(dict.fromkeys(_channel(job, node, c) for c in wait.channels))[:MOST_LISTED])
            return f"waits to write to {channels}" if wait.kind == "write" else f"waits on {channels}"
        case "open":
            return f"waits to open {wait.detail}"
    return f"waits in the kernel ({wait.detail})" if wait.detail else "is in a wait that could not be read"


def _is_named(node: Node) -> bool:
    return bool(node.thread.lock_of and lock_keeper(node))


def _channel(job: Job, node: Node, channel: Channel) -> str:
    if channel.kind in ("pipe", "socket"):
        return f"a {channel.kind} whose other end is in {_processes(job, node, channel.peers, channel.outside)}"
    nouns = {"listener": "a listening socket", "stdin": "standard input", "event": "an eventfd", "timer": "a timer"}
    return nouns.get(channel.kind, channel.name)


def _processes(job: Job, node: Node, pids: tuple[int, ...], outside: bool) -> str:
    others = [pid for pid in pids if pid != node.pid]
    names = [f"{job.processes[pid].name} ({pid})" if pid in job.processes else f"process {pid}" for pid in others]
    if len(names) > MOST_LISTED:
        names = [plural(len(names), "process")]
    if outside:
        names.append("a process outside the job")
    return " or ".join(names) or "its own process"


def happened(event: Event) -> str:
    ago = "" if event.age is None else f" {format_duration(event.age)} ago"
    frames = users_frames(event.frames)
    place = f" in {bare_name(frames[0])}() at {line(frames[0])}" if frames else ""
    error = event.text.partition(":")[0].rpartition(".")[2]
    match event.kind:
        case "death":
            how = f"was killed by {event.text}" if event.text else f"exited with status {event.status}"
            how = how if event.text or event.status is not None else "ended"
            how = f"died of {event.error}{place}" if event.error else how
            victim = event.thread or f"Worker {event.pid}"
            return f"{victim} {how}{' for lack of memory' if event.out_of_memory else ''}{ago}"
        case "termination":
            return f"The job ended its worker {event.pid} with {event.text}{ago}"
        case "task-exception":
            return f"{_task(event.thread)} died of {error}{place}"
        case "thread-exception":
            return f"Thread {event.thread} died of {error}{place}{ago}"
        case "swallowed-error":
            return f"A pool's task failed with {event.text}{place or _in_library(event)}{ago}"
        case "pending-error":
            return (
                f"{event.text} was raised{place or _in_library(event)}, and cannot show until a `with` block has ended"
            )
        case "printed-error" if event.thread:
            return f"Thread {event.thread} died of {event.text}{place or _in_library(event)}"
        case "printed-error":
            return f"The job printed a traceback of {event.text}{place or _in_library(event)}"
        case "dropped-item":
            return f"A multiprocessing.Queue dropped an item, because pickling it raised {event.text}{place}"
        case "exception":
            return f"Process {event.pid} met an uncaught {error}{place}{ago}"
        case "fork":
            return f"Process {event.pid} was forked{place}{ago}, from a process with {event.threads} threads"
        case "exit":
            return f"Process {event.pid} called sys.exit({event.status}){place}{ago}"
    return f"Process {event.pid} began to shut down{ago}"


def _in_library(event: Event) -> str:
    """Return where an error arose: in the innermost package, or else in the innermost standard module."""
    owners = ((owner_of(frame), frame) for owner_of in (library_of, standard_module) for frame in event.frames)
    return next((f" in {owner}'s {bare_name(frame)}()" for owner, frame in owners if owner), "")
