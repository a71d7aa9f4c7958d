"""Snapshots written by hand, in a few words."""

from hangdoc.diagnose.matching.example import frame
from hangdoc.model.snapshot import Activity, Process, Snapshot, Thread, Wait

NATIVE = "libc.so.6!syscall"


def thread(tid, kind="lock", *frames, activity=None, daemon=None, name="", **wait):
    stack = tuple(map(frame, (NATIVE, *(frames or ["./job.py:3:work"]))))
    return Thread(tid, stack, name, Wait(kind, **wait), activity or Activity(), daemon)


def process(*threads, **facts):
    """Its first thread is its main one."""
    return Process(
        threads[0].tid, threads, **{"ppid": 1, "name": "python", "python": "3.12", "command": ("python",)} | facts
    )


def snapshot(*processes, **facts):
    return Snapshot(processes, **{"live": True, "stall": 60, "observed": 300, "since_last_look": 1} | facts)
