"""Find the threads that wait for a library's workers, and those that work for it."""

from hangdoc.diagnose.threads.rules import stacks_meeting
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.libraries.hidden_waits import pools
from hangdoc.model.snapshot import WaitKind

WAITING: tuple[WaitKind, ...] = ("sleep", "lock", "futex", "poll", "gil", "running")
"""A thread that polls is sometimes found running."""


class Pools:
    def __init__(self, stacks: Stacks) -> None:
        self._waits: dict[Stack, str] = {}
        self._work: dict[Stack, str] = {}
        self.present = {name: pool for name, pool in pools().items() if not stacks.packages.isdisjoint(pool.packages)}
        for name, pool in self.present.items():
            self._work |= dict.fromkeys(stacks_meeting(pool.work, stacks), name)
            for rule in pool.waits:
                for stack in stacks_meeting(rule, stacks):
                    if not stack.packages.isdisjoint(pool.packages):
                        self._waits[stack] = name

    def awaited_by(self, stack: Stack, wait: WaitKind) -> str:
        """Return the library for whose workers a thread waits, or else ""."""
        return self._waits.get(stack, "") if wait in WAITING else ""

    def employer_of(self, stack: Stack) -> str:
        """Return the library for which a thread runs a task, or else ""."""
        return self._work.get(stack, "")
