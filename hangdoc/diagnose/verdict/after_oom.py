"""After a failed allocation, hangdoc ignores some wakers in two cases.

One is a process that is exiting on the error. The other is a main thread that has been blocked in a framework call
since before the failure.
"""

import os
import re

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.stacks import users_frames
from hangdoc.diagnose.verdict.graph import Source, Wakers
from hangdoc.diagnose.verdict.reach_rules import ReachRules
from hangdoc.model.programs import names_python
from hangdoc.model.snapshot import SCRIPT

LAG = 2.0
"""Seconds by which hangdoc may hear of a failure and of what followed it in the wrong order."""
HANDLING_EXIT = re.compile(r":__del__$|!(Py_Exit|_?Py_?HandleSystemExit\w*|handle_system_exit|_?PyErr_PrintEx)$")


def exiting_for(job: Job, pid: int) -> float | None:
    """For how many seconds the process has been exiting on a failed allocation; None if it is not."""
    main, snapshot = job.main(pid), job.snapshot
    events = [event for event in job.events(pid) if event.kind in ("exception", "exit")]
    if not main or not events or not _has_left_its_script(job, main):
        return None
    last = events[-1]
    if last.kind == "exit" and not _exit_is_under_way(job, main):
        return None
    age = snapshot.observed if last.age is None else last.age
    just_before = last.kind == "exit" and any(-LAG <= failed - age <= snapshot.stall for failed in _failure_ages(job))
    failing = last.kind == "exception" or last.status
    return age if failing and (last.out_of_memory or just_before) else None


def _failure_ages(job: Job) -> list[float]:
    return [event.age for event in job.snapshot.oom if event.severity == "error" and event.age is not None]


def _has_left_its_script(job: Job, main: Node) -> bool:
    if "by-design" in main.roles or main.at_prompt:
        return False
    if "exiting" in main.roles:
        return True
    if main.process.blind:
        return any(event.kind in ("exception", "shutdown") for event in job.events(main.pid))
    # A program that embeds Python goes on after an uncaught exception.
    plain = any(names_python(os.path.basename(word)) for word in main.process.command[:1])
    return plain and not (main.stack.outermost and main.stack.outermost.function in SCRIPT)


def _exit_is_under_way(job: Job, main: Node) -> bool:
    """Return whether a SystemExit has left the script. It can be caught, and a greenlet's stack shows no script."""
    if "exiting" in main.roles or not main.stack.has_python or job.events(main.pid)[-1].kind == "shutdown":
        return True
    return any(map(HANDLING_EXIT.search, main.stack.labels))


def wakers_of_exit(job: Job, main: Node, reach_rules: ReachRules) -> Wakers:
    """Return the wakers of a main thread that is exiting after a failed allocation.

    The progress of the threads that the exit waits for counts; their timers and sockets do not.
    """
    joining = any(text.endswith("/threading.py:_shutdown") for text in main.stack.labels)
    trackers = reach_rules.trackers_of(main)

    def counts(node: Node) -> bool:
        if node.only_keeps_alive:
            return False
        return node.holds_up_exit or not node.serves_only or node.serves_only in trackers

    threads = filter(counts, job.living[main.pid])
    queue = [main, *(node for node in threads if node is not main and (node.holds_up_exit or not joining))]
    seen, pids = set(queue), set[int]()
    wakers = Wakers(witnesses=queue)
    for node in queue:
        wait, ran = node.wait, node.thread.activity.ran
        uncounted = node.process.blind or wait.kind == "unknown" or not all(c.metered for c in wait.channels)
        if wait.kind == "stopped":
            wakers.sources.append((Source.STOPPED, "is stopped"))
        elif wait.kind == "disk":
            wakers.sources.append((Source.OUTSIDE, "waits for the disk"))
        elif uncounted and not node.only_passes_on and ran is not None and ran < job.snapshot.stall:
            wakers.sources.append((Source.OUTSIDE, "still runs, and what it does cannot be read"))
        elif wait.kind == "running" and not node.thread.activity.spinning:
            wakers.sources.append((Source.RUNNING, "is running"))
        awaited = [holder] if (holder := job.holder(node)) else []
        for pid in _processes_awaited(job, node) - pids:
            pids.add(pid)
            trackers |= reach_rules.trackers_of(node)
            awaited += filter(counts, job.living.get(pid, []))
        queue += [other for other in awaited if other not in seen]
        seen.update(awaited)
    return wakers


def _processes_awaited(job: Job, node: Node) -> set[int]:
    wait = node.wait
    others = wait.processes - {node.pid}
    if "awaits-result" in node.roles or wait.kind in ("futex", "poll"):
        others.add(node.pid)
    if job.is_launcher(node.pid) or node.polls_for_a_child:
        others.update(job.children.get(node.pid, ()))
    return others


def bystanders(job: Job, pid: int) -> set[Node] | None:
    """Return the Python threads outside the framework, which cannot wake a main thread that is blocked inside it.

    Return None unless the main thread has been in that call since before a failure that no living thread can have
    caught.
    """
    main, snapshot = job.main(pid), job.snapshot
    failures = _failure_ages(job)
    if not main or not failures or "framework" not in main.roles or main.wait.kind != "futex":
        return None
    failed = min(failures)

    def ran_since(node: Node, slack: float) -> bool:
        ran = node.thread.activity.ran
        return (snapshot.observed if ran is None else ran) <= failed + slack

    fatal = [
        event
        for event in job.events(pid)
        if event.kind == "thread-exception" and event.out_of_memory and (event.age or 0) <= failed + LAG
    ]
    python = [node for node in job.living[pid] if node.stack.has_python and not (node is main or node.in_background)]
    uncaught = len(job.processes) == 1 and not any(ran_since(node, LAG) for node in (main, *python))
    if not (uncaught or (fatal and not ran_since(main, 0))):
        return None
    # Another thread that runs what the dead one ran can still do its work.
    lost = {(frame.file, frame.function) for event in fatal for frame in users_frames(event.frames)[-1:]}
    return {
        node
        for node in python
        if node.thread.daemon is not None
        and "framework" not in node.roles
        and not ((entry := node.stack.entry) and (entry.file, entry.function.rpartition(".")[2]) in lost)
        and (node.thread.activity.computed is None or node.thread.activity.computed >= snapshot.stall)
    }
