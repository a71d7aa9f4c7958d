"""Read what each task of one process awaits."""

import time
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.capture.cpython.borrowing import also_puts, caller_of_get
from hangdoc.capture.cpython.interpreter import EXCEPTION_ARGUMENTS, LONGEST_MESSAGE, Interpreter
from hangdoc.capture.cpython.locks import Locks
from hangdoc.capture.cpython.source import enclosing_items
from hangdoc.capture.cpython.tasks import abandoned, coroutines
from hangdoc.capture.cpython.tasks.coroutines import Level
from hangdoc.capture.cpython.tasks.folding import fold
from hangdoc.capture.cpython.tasks.listing import MOST_TASKS, Fields, Listing
from hangdoc.capture.cpython.timeouts import has_no_timeout
from hangdoc.capture.cpython.variables import Variables
from hangdoc.libraries.source_files import is_asyncio_file, is_users_file
from hangdoc.linux.memory import Unreadable
from hangdoc.model.look import FailedTask, TaskLook
from hangdoc.model.snapshot import Frame, Task, Wait
from hangdoc.parse.oom.log import read_failure

SECONDS = 10.0
MOST_FAILED = 5
MOST_KINDS = 500
TIMEOUTS = ("Timeout", "timeout", "TimerContext")
"""The context managers with which asyncio, async-timeout and aiohttp cancel a task after a while."""


class Suspended(NamedTuple):
    fields: Fields
    levels: list[Level]


class TaskReader:
    """One reading of one process."""

    def __init__(self, pid: int, interpreter: Interpreter) -> None:
        self._pid, self._interpreter = pid, interpreter
        self._heap = interpreter.objects.heap
        self._variables = Variables(self._heap)
        self._pending: dict[int, Suspended] = {}
        self._failed: dict[int, Suspended] = {}
        self._claims: dict[int, list[tuple[int, Frame, int]]] = {}
        """For each object of a `with`: the tasks inside one, each with the frame and the item's place in it."""
        self._timed: set[int] = set()

    def read(self, futexes: dict[int, tuple[int, int]]) -> TaskLook:
        """`futexes` has the futex and the stack pointer of each thread that waits for a Lock with no known holder."""
        gaps = self._list()
        loops, tasks = self._loops(), dict[int, Task]()
        for address, each in self._pending.items():
            frames, loop = tuple(level.place for level in each.levels), loops.get(each.fields.loop)
            tasks[address] = Task(address, each.fields.name, frames, loop, timed=address in self._timed)
            with suppress(Unreadable, KeyError):
                tasks[address] = self._with_wait(tasks[address], each)
        tasks = {key: replace(t, awaits=tuple(filter(tasks.__contains__, t.awaits))) for key, t in tasks.items()}
        failed = self._failures(tasks)
        locks = Locks(self._pid, self._interpreter)
        held = {tid: wait for tid, where in futexes.items() if (wait := self._holding(locks.lock_at(*where)))}
        folded = fold(tasks, {wait.holder or 0 for wait in held.values()})
        if len(folded) > MOST_KINDS:
            gaps.append(f"Only {MOST_KINDS} of its {len(folded):,} kinds of asyncio task are shown.")
        return TaskLook(self._pid, folded[:MOST_KINDS], held, failed, tuple(gaps))

    def _list(self) -> list[str]:
        """Read every task's frames, and return sentences on those that were left out."""
        listing, deadline = Listing(self._interpreter, self._variables), time.monotonic() + SECONDS
        addresses = listing.addresses()
        for count, address in enumerate(addresses):
            if count >= MOST_TASKS or time.monotonic() > deadline:
                return [f"Only {count:,} of its asyncio tasks were read."]
            with suppress(Unreadable):
                fields = listing.fields(address)
                if levels := coroutines.awaiting(self._variables, fields.coroutine):
                    self._pending[address] = Suspended(fields, levels)
                    self._note_claims(address, levels)
                elif fields.exception and len(self._failed) < MOST_FAILED:
                    self._failed[address] = Suspended(fields, coroutines.raised_at(self._variables, fields.exception))
        return []

    def _note_claims(self, task: int, levels: list[Level]) -> None:
        for level, inner in zip(levels, [None, *levels], strict=False):
            if len(level.stack) < 2:
                continue
            managers = coroutines.entered(self._variables, level)
            if inner and inner.place.function == "__aenter__":  # Its exit is pushed before it is entered.
                del managers[-1:]
            for item, manager in enumerate(managers):
                self._claims.setdefault(manager, []).append((task, level.place, item))
                if self._heap.type_name(manager) in TIMEOUTS:
                    self._timed.add(task)

    def _loops(self) -> dict[int, int]:
        """Return the thread that runs each event loop, by the loop's address."""
        found = {}
        for tid, stack in self._interpreter.stacks.items():
            with suppress(Unreadable):
                for address, frame in zip(self._interpreter.frames_of(tid), stack.frames, strict=True):
                    # A compiled loop has no frame of its own, and is known to the function that runs it.
                    for path in ("self", "loop", "self._loop") if is_asyncio_file(frame.filename) else ():
                        found[self._variables.value(address, path)] = tid
        return found

    def _with_wait(self, task: Task, suspended: Suspended) -> Task:
        future, levels = suspended.fields.future, suspended.levels
        if not future:
            return task
        inner = levels[0]
        call = inner.place.function if is_asyncio_file(inner.place.file or "") else ""
        unbounded = has_no_timeout(self._variables, [(level.address, level.place) for level in levels])
        task = replace(task, waits="future", no_timeout=unbounded)
        if (caller := caller_of_get(task.frames)) is not None:
            task = replace(task, borrows=also_puts(self._variables, levels[caller].address))
        if future in self._pending:
            return replace(task, waits="tasks", awaits=(future,))
        if self._heap.type_name(future) == "_GatheringFuture":
            children = self._heap.list_items(self._variables.attributes(future)["_children"])
            return self._awaiting_all(task, children)
        match call:
            case "sleep":
                return replace(task, waits="sleep", timed=True)
            case "wait_for":
                return replace(self._awaiting_all(task, [self._variables.value(inner.address, "fut")]), timed=True)
            case "__aexit__" | "_aexit":
                return self._awaiting_all(
                    task, self._heap.set_items(self._variables.value(inner.address, "self._tasks"))
                )
            case "_wait":
                return self._waiting_for_some(task, self._variables.values(inner.address))
            case "acquire" if self._heap.type_name(inner.variables[0]) == "Lock":
                if (wait := self._holding(inner.variables[0])) and wait.holder:
                    return replace(task, waits="lock", awaits=(wait.holder,), taken_at=wait.taken_at, lock=wait.detail)
        return replace(task, abandoned=abandoned.is_forgotten(self._variables, future, levels))

    def _awaiting_all(self, task: Task, futures: list[int]) -> Task:
        awaited = tuple(future for future in futures if future in self._pending)
        return replace(task, waits="tasks", awaits=awaited) if awaited else task

    def _waiting_for_some(self, task: Task, variables: dict[str, int]) -> Task:
        """Describe a call of `asyncio.wait`. It waits for each of its tasks only if the first will not do."""
        task = replace(task, timed=task.timed or self._heap.type_name(variables["timeout"]) != "NoneType")
        if self._heap.text(variables["return_when"]) != "ALL_COMPLETED":
            return task
        return self._awaiting_all(task, self._heap.set_items(variables["fs"]))

    def _holding(self, lock: int) -> Wait | None:
        """Return the wait for a lock, if exactly one suspended task is inside a `with` of it."""
        claims = self._claims.get(lock, [])
        if len(claims) != 1:
            return None
        task, frame, item = claims[0]
        items = enclosing_items(self._pid, frame.file or "", frame.line or 0)
        line, name = items[item] if item < len(items) else (None, "")
        return Wait("lock", holder=task, taken_at=replace(frame, line=line), detail=name, inferred=True)

    def _failures(self, tasks: dict[int, Task]) -> tuple[FailedTask, ...]:
        """Return the failed tasks that no other has replaced, and mark in `tasks` the waits that they abandoned."""
        running = {(task.frames[-1].file, task.frames[-1].function) for task in tasks.values()}
        waiters: dict[int, list[int]] = {}
        for task in tasks.values():
            if task.waits == "future":
                waiters.setdefault(self._pending[task.id].fields.future, []).append(task.id)
        found = []
        for address, (fields, levels) in self._failed.items():
            own = [level for level in levels if is_users_file(level.place.file or "")]
            if not own or (own[-1].place.file, own[-1].place.function) in running:
                continue
            with suppress(Unreadable):
                frames = tuple(level.place for level in levels)
                found.append(FailedTask(address, fields.name, self._error(fields.exception), frames))
                for future in abandoned.left_behind(self._variables, own, waiters):
                    tasks.update((waiter, replace(tasks[waiter], abandoned=True)) for waiter in waiters[future])
        return tuple(found)

    def _error(self, exception: int) -> str:
        """Return an exception's type, and its text only if that may be about memory."""
        name = self._heap.type_name(exception)
        arguments = self._heap.tuple_items(self._heap.memory.word(exception + EXCEPTION_ARGUMENTS))
        text = self._heap.read_text(arguments[0], LONGEST_MESSAGE) if arguments else ""
        return f"{name}: {text}" if read_failure(f"{name}: {text}") else name
