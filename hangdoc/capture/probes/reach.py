"""Read the reach of several processes in a forked process, so that the watcher keeps none of what it read."""

import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from hangdoc.capture.cpython.reach.read import LIMITS, read_reach
from hangdoc.capture.cpython.source import waits_for_interrupt
from hangdoc.capture.forked import run_forked
from hangdoc.capture.process import Reading
from hangdoc.capture.tools import ToolFailed
from hangdoc.libraries.source_files import is_standard_file
from hangdoc.model.look import ReachLook
from hangdoc.model.reach import ProcessReach

ALL_PROCESSES = 20.0
"""Seconds that the reach of a whole job may take."""
TIME_TO_FINISH = 10.0

Request = tuple[Reading, Collection[int | str]]
"""The latest reading of a process, and the threads and the signals to leave out."""


def read_reaches(requests: Sequence[Request]) -> list[ReachLook]:
    try:
        found = run_forked("reading reach", lambda: _read(requests), ALL_PROCESSES + TIME_TO_FINISH)
    except ToolFailed as error:
        found = [_unknown(str(error))] * len(requests)
    return [ReachLook(reading.process.pid, reach) for (reading, _), reach in zip(requests, found, strict=True)]


def _read(requests: Sequence[Request]) -> list[ProcessReach]:
    deadline, found = time.monotonic() + ALL_PROCESSES, []
    for reading, left_out in requests:
        runtime, pid, left = reading.runtime, reading.process.pid, deadline - time.monotonic()
        if not runtime or not runtime.layout or not reading.stacks:
            reach = _unknown("its Python structures could not be read")
        elif left <= 0:
            reach = _unknown("the time allowed for the whole job ran out")
        else:
            limits = LIMITS._replace(seconds=min(LIMITS.seconds, left))
            reach = read_reach(pid, runtime.layout, runtime.image, reading.stacks, reading.tasks, left_out, limits)
        main = reading.stacks[pid].frames if pid in reading.stacks else []
        caller = next((frame for frame in main if not is_standard_file(frame.filename)), None)
        if caller and waits_for_interrupt(pid, caller.filename, caller.line):
            reach = replace(reach, parked="for an interrupt")
        found.append(reach)
    return found


def _unknown(reason: str) -> ProcessReach:
    return ProcessReach({}, None, (f"What its threads can reach is unknown: {reason}.",))
