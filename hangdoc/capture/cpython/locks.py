"""Which Python lock a thread waits for, and who holds it."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.capture import pthreads
from hangdoc.capture.cpython import frames, layouts
from hangdoc.capture.cpython.interpreter import Interpreter, is_in
from hangdoc.capture.cpython.pyspy import PythonFrame
from hangdoc.capture.cpython.source import enclosing_items
from hangdoc.linux import procfs
from hangdoc.linux.memory import WORD, Unreadable
from hangdoc.model.snapshot import Frame, Wait, WaitKind

STACK_SEARCHED = 2048
"""Bytes above the stack pointer that are searched for the lock that a thread waits for."""
KINDS: dict[str, WaitKind] = {
    "_thread.lock": "lock",
    "_thread.RLock": "rlock",
    "_queue.SimpleQueue": "lock",
    "_multiprocessing.SemLock": "semaphore",
}
# Their conditions are private, so the lock that they release while they wait is not one that the caller entered.
PRIVATE_CONDITIONS = ("/threading.py", "/queue.py", "/concurrent/futures/_base.py", "/multiprocessing/pool.py")


class Claim(NamedTuple):
    """A `with` that a thread is inside."""

    tid: int
    frame: PythonFrame
    item: int
    """Which of the frame's `with` items, outermost first."""


class Locks:
    def __init__(self, pid: int, interpreter: Interpreter) -> None:
        self._pid, self._interpreter, self._objects = pid, interpreter, interpreter.objects

    def wait(self, tid: int, futex: int, sp: int, timed: bool) -> Wait | None:
        """The wait of a thread blocked on `futex`, or None if that is no Python lock."""
        if tid not in self._interpreter.stacks:
            return None
        lock = self.lock_at(futex, sp)
        kind = KINDS.get(self._objects.type_name(lock))
        with suppress(Unreadable):
            if wait := self._standard_wait(tid, timed):
                return wait
            if kind == "rlock":
                ident = self._objects.memory.word(lock + layouts.RLOCK_OWNER)
                return self._owned(kind, timed, ident, self._claims.get(lock, []))
            if kind == "lock" and (claim := self._sole_claim(tid, lock)):
                wait = self._owned(kind, timed, self._interpreter.stacks[claim.tid].thread_id, [claim])
                return replace(wait, inferred=True)
            if kind == "lock" and (outer := self._outer_entry(tid, lock)):
                taken_at = Frame("python", outer.name, outer.filename, outer.line)
                return Wait(kind, timed, tid, taken_at=self._with_line(taken_at), inferred=True)
        simple_queue = self._objects.type_name(lock) == "_queue.SimpleQueue"
        return Wait(kind, timed, detail="a SimpleQueue" if simple_queue else "") if kind else None

    def lock_at(self, futex: int, sp: int) -> int:
        """Return the address of the Python lock behind a futex, or of something else if there is none."""
        memory = self._objects.memory
        with suppress(Unreadable):
            if 0 <= futex - sp < STACK_SEARCHED:
                # A PyMutex parks its waiter on a semaphore in the waiter's own stack, just after the mutex's address.
                return memory.word(futex - WORD) - layouts.OBJECT_BODY
        semaphore = futex.to_bytes(WORD, "little")
        for pointer in memory.pointers(sp, STACK_SEARCHED):
            if (
                memory.some(pointer + layouts.OBJECT_BODY, WORD) == semaphore
                and self._objects.type_name(pointer) in KINDS
            ):
                return pointer
        return 0

    def _standard_wait(self, tid: int, timed: bool) -> Wait | None:
        """Recognise a shutdown, a join or an import lock. The last two keep their holder in a Python attribute."""
        stack = self._interpreter.stacks[tid].frames
        depth = 1 if len(stack) > 1 and is_in(stack[0], "/threading.py", "_wait_for_tstate_lock") else 0
        if not stack:
            return None
        joining = is_in(stack[depth], "/threading.py", "join")
        # On 3.6, shutdown calls `join`.
        if is_in(stack[min(depth + joining, len(stack) - 1)], "/threading.py", "_shutdown"):
            return Wait("shutdown", timed)
        if joining:
            holder = self._interpreter.tids.get(self._ident(tid, depth, "_ident"))
            return Wait("join", timed, holder)
        if is_in(stack[0], "importlib._bootstrap>", "acquire"):
            holder = self._interpreter.tids.get(self._ident(tid, 0, "owner"))
            return Wait("lock", timed, holder if holder != tid else None, detail="an import lock")
        return None

    def _ident(self, tid: int, depth: int, attribute: str) -> int:
        return self._objects.integer(self._objects.attribute(self._interpreter.self_of(tid, depth), attribute))

    def _owned(self, kind: WaitKind, timed: bool, ident: int, claims: list[Claim]) -> Wait:
        holder = self._interpreter.tids.get(ident)
        if holder is None:
            # A thread of a C library has no Python state between its callbacks, and keeps the lock all the same.
            lives = bool(ident) and (pthreads.tid_of(self._objects.memory, ident) or 0) in self._own_tids
            return Wait(kind, timed, holder_gone=bool(ident) and not lives)
        claim = next((claim for claim in reversed(claims) if claim.tid == holder), None)
        if not claim:
            return Wait(kind, timed, holder)
        items = enclosing_items(self._pid, claim.frame.filename, claim.frame.line)
        line, name = items[claim.item] if claim.item < len(items) else (None, "")
        return Wait(
            kind, timed, holder, taken_at=Frame("python", claim.frame.name, claim.frame.filename, line), detail=name
        )

    def _sole_claim(self, waiter: int, lock: int) -> Claim | None:
        """Return the `with` that holds a Lock, which records no owner itself.

        The holder is the one thread inside a `with` of it, unless that thread may have released it since.
        """
        # A Condition makes a new lock for each wait. Most blocked threads are there, and need no search of every frame.
        if any(is_in(frame, "/threading.py", "wait") for frame in self._interpreter.stacks[waiter].frames[:1]):
            return None
        claims = self._claims.get(lock, [])
        if len(claims) != 1 or self._waits_on_own_condition(claims[0].tid):
            return None
        # `with lock: ...; lock.acquire()` is a way to wait for another thread's release.
        handing_off = claims[0].tid == waiter and not frames.is_entering(
            self._objects, self._interpreter.frames_of(waiter)[0], lock
        )
        return None if handing_off else claims[0]

    def _outer_entry(self, tid: int, lock: int) -> PythonFrame | None:
        """Return the frame in which a thread has already entered the wrapper whose lock it now waits to acquire.

        A wrapper is an object whose `__enter__` acquires a lock of its own, and leaves the release to its `__exit__`.
        """
        stack, objects = self._interpreter.stacks[tid].frames, self._objects
        names = [frame.name.rpartition(".")[2] for frame in stack[:2]]
        count = 1 if names[:1] == ["__enter__"] else 2 if names == ["acquire", "__enter__"] else 0
        if not count:
            return None
        addresses, wrapper = self._interpreter.frames_of(tid), self._interpreter.self_of(tid, count - 1)
        used = {name for address in addresses[:count] for name in frames.names_in_frame(objects, address)}
        if "acquire" not in used or "release" in used or frames.is_entering(objects, addresses[0], lock):
            return None
        if lock not in objects.attributes(wrapper).values():
            return None
        # The frame next to `__enter__` is at the head of a `with`, which does not count until it has been entered.
        for address, frame in zip(addresses[count:], stack[count:], strict=True):
            for owner, function in frames.entered_in_python(objects, address):
                if owner == wrapper and "release" in frames.names_in_function(objects, function):
                    return frame
        return None

    def _with_line(self, frame: Frame) -> Frame:
        """Return the frame at the line of the `with` that it is inside, if there is only one."""
        items = enclosing_items(self._pid, frame.file or "", frame.line or 0)
        return replace(frame, line=items[0].line) if len(items) == 1 else frame

    def _waits_on_own_condition(self, tid: int) -> bool:
        stack = self._interpreter.stacks[tid].frames
        depth = next((i for i, frame in enumerate(stack[:2]) if is_in(frame, "/threading.py", "wait")), None)
        if depth is None:
            return False
        # The innermost `wait` is a Condition's; what called it decides whose condition that is.
        callers = [frame for frame in stack[depth + 1 :] if not is_in(frame, "/threading.py", "wait_for")]
        private = callers and callers[0].filename.endswith(PRIVATE_CONDITIONS)
        return not private or is_in(callers[0], "/threading.py", "run")

    @cached_property
    def _own_tids(self) -> set[int]:
        """The ids by which the process knows its living threads, in its own PID namespace."""
        folder = f"/proc/{self._pid}/task"
        ids = (procfs.fields(f"{folder}/{tid}/status").get("NSpid", str(tid)) for tid in procfs.numbers(folder))
        return {int(each.split()[-1]) for each in ids}

    @cached_property
    def _claims(self) -> dict[int, list[Claim]]:
        claims: dict[int, list[Claim]] = {}
        for tid, stack in self._interpreter.stacks.items():
            with suppress(Unreadable):
                for address, frame in zip(self._interpreter.frames_of(tid), stack.frames, strict=True):
                    for item, entered in enumerate(frames.entered(self._objects, address)):
                        if entered:
                            claims.setdefault(entered, []).append(Claim(tid, frame, item))
        return claims
