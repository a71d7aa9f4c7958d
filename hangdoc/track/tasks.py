"""One process's asyncio tasks, from one reading to the next."""

from collections.abc import Container

from msgspec.structs import replace

from hangdoc.model.look import TaskLook
from hangdoc.model.snapshot import Task, Wait
from hangdoc.track.timeline import Timeline


class TrackedTasks:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._first_seen: dict[object, float] = {}
        self._held: dict[int, Wait] = {}
        self.latest: tuple[Task, ...] | None = None
        self.read_at: float | None = None
        self.gaps: tuple[str, ...] = ()

    def note(self, look: TaskLook) -> None:
        now, tasks = self._timeline.now, look.tasks or ()
        self.read_at = now
        self._first_seen = {key: self._first_seen.get(key, now) for key in map(_place, tasks)}
        aged = tuple(replace(task, unchanged_for=round(now - self._first_seen[_place(task)], 1)) for task in tasks)
        self.latest, self._held, self.gaps = None if look.tasks is None else aged, look.held, look.gaps

    def keep_holders(self, unmoved: Container[int | None]) -> None:
        """Forget which task held a thread's lock, unless the thread is among these."""
        self._held = {tid: wait for tid, wait in self._held.items() if tid in unmoved}

    def with_holder(self, tid: int | None, wait: Wait) -> Wait:
        """Return a thread's wait, with the task that holds its lock if one does."""
        held = self._held.get(tid or 0)
        if not held or wait.kind != "lock" or wait.holder:
            return wait
        return replace(held, timed=wait.timed, expires_in=wait.expires_in)


def _place(task: Task) -> object:
    return task.id, task.name, task.frames, task.waits, task.abandoned
