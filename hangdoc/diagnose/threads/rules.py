"""Match a rule of a library's file, or of a user's bystander file, against a thread."""

from typing import NamedTuple

from hangdoc.diagnose.threads.labels import Labels
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.formats.patterns import built_in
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
    if rule.name and not _is_named(rule.name, traits.name, limited):
        return False
    if rule.program and not _is_named(rule.program, traits.program, limited):
        return False
    if not traits.stack.frames:
        return not rule.frame_patterns()  # So no pattern is compiled for a thread whose stack has not been read.
    return all(traits.stack in stacks.having(field, pattern, limited) for field, pattern in rule.frame_patterns())


def _is_named(pattern: str, name: str, limited: bool) -> bool:
    return bool(name and (Labels([name]).matching(pattern, limited) if limited else built_in(pattern).search(name)))
