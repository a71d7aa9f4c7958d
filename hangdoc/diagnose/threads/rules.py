"""Match a rule of a library's file, or of a user's bystander file, against a thread."""

from typing import NamedTuple

from hangdoc.diagnose.threads.labels import Labels
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.libraries.schema import Rule
from hangdoc.model.snapshot import Process, Thread, WaitKind


class Traits(NamedTuple):
    """All that a rule can ask of a thread, so that threads which are alike are matched once."""

    stack: Stack
    name: str = ""
    program: str = ""
    wait: WaitKind | None = None
    """None if any wait is to pass."""
    timed: bool = False


def traits_of(process: Process, thread: Thread, stack: Stack) -> Traits:
    # A thread inherits its creator's name, so one that runs Python is never judged by it.
    name = "" if stack.has_python or thread.tid == process.pid else thread.name
    return Traits(stack, name, "" if process.python else process.name, thread.wait.kind, thread.wait.timed)


def stacks_meeting(rule: Rule, stacks: Stacks) -> set[Stack]:
    """Return the stacks that have the frames which one of hangdoc's own rules asks for. It must ask for some."""
    return set.intersection(*(stacks.having(field, pattern) for field, pattern in rule.frame_patterns()))


def meets(rule: Rule, traits: Traits, stacks: Stacks, limited: bool = False) -> bool:
    """Return whether a thread meets a rule. A `limited` rule, one that a user wrote, may raise CutOff."""
    if traits.wait and ((rule.wait and traits.wait not in rule.wait) or rule.timed not in (None, traits.timed)):
        return False
    for pattern, text in ((rule.name, traits.name), (rule.program, traits.program)):
        if pattern and not (text and Labels([text]).matching(pattern, limited)):
            return False
    stack = traits.stack
    return all(stack.frames and stack in stacks.having(*each, limited) for each in rule.frame_patterns())
