"""Turn a signature's example into the snapshot that it describes."""

import re
import sys

from msgspec.structs import replace

from hangdoc.diagnose.matching.signature import Example
from hangdoc.libraries.schema import ExampleThread
from hangdoc.model.reach import Reach
from hangdoc.model.snapshot import Activity, Channel, Event, Frame, Pace, Process, Snapshot, Task, Thread, Wait

FIRST_PID = 1000
IDS_PER_PROCESS = 100
PYTHON_FRAME = re.compile(r"(?P<file>[^!]*?)(?::(?P<line>\d+))?:(?P<function>[^:]+)")
# So that an example can say `threading.py:wait` or `torch/utils/data/dataloader.py:__next__`.
LIBRARIES = "/usr/lib/python3/"
INSTALLED = f"{LIBRARIES}site-packages/"
USERS_PREFIX = "./"


def frame(text: str) -> Frame:
    if "!" not in text and (python := PYTHON_FRAME.fullmatch(text)):
        file = python["file"]
        if not file.startswith((USERS_PREFIX, "/", "<")):
            is_standard = file.partition("/")[0].removesuffix(".py") in sys.stdlib_module_names
            file = (LIBRARIES if is_standard else INSTALLED) + file
        return Frame("python", python["function"], file, int(python["line"] or 1))
    library, _, function = text.partition("!") if "!" in text else ("", "", text)
    return Frame("native", function, library or None)


def snapshot(example: Example) -> Snapshot:
    """Build the snapshot that an example describes.

    Process 0 is the parent of the others. The first thread given for a process is its main thread.
    """
    threads: dict[int, list[Thread]] = {0: []}
    tids: list[int] = []
    for index, thread in enumerate(example.threads):
        first = all(other.process != thread.process for other in example.threads[:index])
        tids.append(_pid(thread.process) + (0 if first else index))
    tasks: dict[int, list[Task]] = {}
    for tid, thread in zip(tids, example.threads, strict=True):
        if thread.task:
            tasks.setdefault(thread.process, []).append(_task(thread, tid, _wait(thread, tids)))
            continue
        activity = Activity(spinning=thread.spinning)
        frames = tuple(map(frame, thread.frames))
        threads.setdefault(thread.process, []).append(
            Thread(None if thread.vanished else tid, frames, "", _wait(thread, tids), activity, thread.daemon)
        )
    processes = tuple(
        Process(
            _pid(number),
            tuple(members),
            ppid=_pid(0) if number else 1,
            name="python",
            python="3.12",
            world_size=example.world_size,
            forked=example.forked and number > 0,
            devices=("accelerator",) if example.accelerator else (),
            tasks=tuple(tasks.get(number, ())),
            losing_workers_for=60 if example.loses_workers and not number else None,
            pace=Pace("step", 150, 10, 0.1, 600, since_work=600, polling_for=600)
            if example.overdue and not number
            else None,
        )
        for number, members in threads.items()
    )
    history = []
    if example.history:
        pid, text = (
            (_pid(0) - 1, "SIGKILL") if example.history in ("death", "termination") else (_pid(0), "RuntimeError")
        )
        reach = Reach(threads=tuple(tids))
        history.append(Event(example.history, pid, 60, text, "worker", parent=_pid(0), threads=2, reach=reach))
    return Snapshot(processes, history=tuple(history), live=True, observed=60, since_last_look=1)


def _task(task: ExampleThread, number: int, wait: Wait) -> Task:
    """Return a task on the event loop of its process's main thread."""
    found = Task(number, "", tuple(map(frame, task.frames)), _pid(task.process), "future", abandoned=task.holder_gone)
    if wait.holder is None:
        return found
    return replace(found, waits="tasks" if task.wait == "join" else "lock", awaits=(wait.holder,))


def _pid(number: int) -> int:
    return FIRST_PID + IDS_PER_PROCESS * number


def _wait(thread: ExampleThread, tids: list[int]) -> Wait:
    holder = tids[thread.holder] if thread.holder in range(len(tids)) and thread.holder is not None else None
    peers = () if thread.peer is None else (_pid(thread.peer),)
    channels = (Channel(thread.channel, thread.detail, peers, outside=not peers),) if thread.channel else ()
    kind = "running" if thread.spinning else thread.wait
    return Wait(
        kind,
        thread.timed,
        holder,
        thread.holder_gone,
        peers=() if channels else peers,
        channels=channels,
        detail=thread.detail,
    )
