"""Which signals could end a wait, and when a handler gets to run."""

from dataclasses import replace

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.ranks import World
from hangdoc.diagnose.verdict.graph import Group, Source, Wakers
from hangdoc.diagnose.verdict.reach_rules import TELLS_TO_STOP, ReachRules
from hangdoc.model.reach import Handler

DEAF = ("mutex", "rwlock", "gil", "stopped", "running")
ORDERS = ("HUP", "USR1", "USR2")
"""A handler for one of these is how a service is told to go on."""
FROM_WITHIN = ("ALRM", "CHLD", "VTALRM", "XCPU")
"""The job brings these on itself, so a handler that ends its process is part of the job's plan."""
NATIVELY_HANDLED = ("ALRM", "CHLD", "TERM", "IO", *ORDERS)


def hears(main: Node, name: str) -> bool:
    """Return whether a Python handler for this signal would run while the main thread is in its present wait."""
    in_library = main.wait.kind == "futex" and not main.stack.call
    return main.wait.kind not in DEAF and (name == "ALRM" or not in_library)


class SignalRules:
    def __init__(self, job: Job, reach_rules: ReachRules, worlds: dict[int, World]) -> None:
        self._job, self._reach_rules, self._worlds = job, reach_rules, worlds
        self._has_lost_a_worker = any(event.kind in ("death", "thread-exception") for event in job.snapshot.history)

    def of_handler(self, pid: int, name: str) -> Wakers:
        """Return what makes a Python handler run. It runs in the main thread, unless that is in compiled code."""
        main = self._job.main(pid)
        if main and not hears(main, name):
            return Wakers(possible=[main])
        causes = self._of_signal(pid, name)
        return replace(causes, sources=[(source, f"process {pid} {why}") for source, why in causes.sources])

    def add(self, node: Node, wakers: Wakers) -> None:
        """Add the signals that end this thread's wait without touching what it waits on."""
        if node.in_background or node.wait.kind in DEAF:
            return
        if node.process.handlers is None:
            self._add_unread(node, wakers)
            return
        handlers = {handler.signal: handler for handler in node.process.handlers}
        names = []
        if node.is_main:
            names += [name for name, handler in handlers.items() if self._interrupts(node, handler)]
            names += ["ALRM"] if "ALRM" in node.process.catches and "ALRM" not in handlers else []
            if node.process.parked == "for an interrupt":
                wakers.sources.append((Source.OUTSIDE, "waits for a KeyboardInterrupt"))
        # asyncio gives its pipe to the signal module only along with a handler, whose reach is then unknown.
        is_asyncio = any(site.endswith("/asyncio/base_events.py:_run_once") for site in node.stack.sites)
        if node.stack.has_python and not is_asyncio and any(channel.self_pipe for channel in node.wait.channels):
            names += [*handlers, *(name for name in NATIVELY_HANDLED if name in node.process.catches)]
        # What a compiled handler does cannot be read, but it cannot touch a Python object.
        on_itself = any(node.pid in channel.peers for channel in node.wait.channels) and not is_asyncio
        if node.stack.has_python and (on_itself or node.wait.kind == "futex") and "framework" not in node.roles:
            names += [name for name in NATIVELY_HANDLED if name in node.process.catches and name not in handlers]
        for name in dict.fromkeys(names):
            self._add_signal(node, name, wakers)

    def _interrupts(self, main: Node, handler: Handler) -> bool:
        """Return whether the handler could break the main thread out of its wait, in order that the job goes on."""
        name, reach = handler.signal, self._reach_rules.whole_reach_of(handler)
        if not hears(main, name):
            return False
        serves = bool(main.roles & {"event-wait", "event-loop"}) and "awaits-result" not in main.roles
        if reach is None:
            return name == "ALRM"
        if reach.raises and name not in TELLS_TO_STOP:
            return True
        return (reach.raises or reach.exits or reach.signals) and (serves or name in FROM_WITHIN)

    def _add_unread(self, node: Node, wakers: Wakers) -> None:
        """Go by the signals that the process catches, where there is no Python handler to read."""
        process = node.process
        # Tools such as `sort` catch signals only to clean up. A native handler wakes a program through a semaphore.
        if not node.is_main or not (process.python or node.wait.kind in ("futex", "shared-memory", "poll", "signal")):
            return
        names = ["ALRM"]
        if node.roles & {"event-wait", "event-loop"} or not process.python:
            # A service also waits to be told to stop. A rank catches TERM to be pre-empted, and is no service.
            serves = not (self._worlds[node.pid].in_collective or self._has_lost_a_worker)
            names += [*ORDERS, "CHLD", *(["TERM"] if serves else [])]
        elif node.wait.kind == "signal":
            names.append("CHLD")
        for name in names:
            if name in process.catches:
                self._add_signal(node, name, wakers)

    def _add_signal(self, node: Node, name: str, wakers: Wakers) -> None:
        causes = self._of_signal(node.pid, name)
        wakers.sources += causes.sources
        wakers.possible += causes.possible
        wakers.signals += causes.signals

    def _of_signal(self, pid: int, name: str) -> Wakers:
        if name != "CHLD":
            return Wakers([(Source.OUTSIDE, f"has a handler for SIG{name}")], signals=[name])
        children = self._job.children.get(pid, ())
        return Wakers(possible=[Group("exit", child) for child in children if not self._job.is_helper(child)])
