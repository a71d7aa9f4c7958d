"""Find the object that keeps a lock, so that a report can say which lock it is."""

import re
from contextlib import suppress

from hangdoc.capture.cpython.interpreter import Interpreter, is_in
from hangdoc.linux.memory import Unreadable

MOST_FRAMES = 4
MOST_STEPS = 3
MOST_OBJECTS = 2000
WRAPS_A_LOCK = re.compile(r"(Lock|Mutex|Condition)$")


def keeper_of(interpreter: Interpreter, tid: int, lock: int) -> str:
    """Return the class of the object that keeps the lock which a thread waits for, or "" if none is found.

    For an import lock, return the module's name.
    """
    objects, stack = interpreter.objects, interpreter.stacks[tid].frames
    with suppress(Unreadable):
        if stack and is_in(stack[0], "importlib._bootstrap>", "acquire"):
            return objects.text(objects.attribute(interpreter.self_of(tid, 0), "name"))
        for depth in range(min(MOST_FRAMES, len(stack))):
            classes = map(objects.type_name, _path(interpreter, interpreter.self_of(tid, depth), lock))
            if keeper := next((name for name in classes if not WRAPS_A_LOCK.search(name)), ""):
                return keeper
    return ""


def _path(interpreter: Interpreter, start: int, lock: int) -> list[int]:
    """Return the objects whose attributes lead from `start` to the lock, the one nearest the lock first."""
    paths, seen = [[start]], {start}
    for path in paths:
        with suppress(Unreadable):
            values = interpreter.objects.attributes(path[0]).values()
            if lock in values:
                return path
            if len(path) < MOST_STEPS and len(paths) < MOST_OBJECTS:
                paths += [[value, *path] for value in values if value not in seen]
                seen.update(values)
    return []
