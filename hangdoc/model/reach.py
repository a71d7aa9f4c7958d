"""What the Python threads and signal handlers of one process could come to touch."""

from collections.abc import Collection
from typing import Any, Literal

from msgspec import field

from hangdoc.model.record import Record

Parking = Literal["", "for good", "for an interrupt"]


class Reach(Record, frozen=True, omit_defaults=True):
    """The reach of one thread or one handler. Unless it is `partial`, it errs on the side of too much.

    For the flags, "the user's code" includes the installed packages that the thread has on its stack, or that
    the handler belongs to, since a job may itself be installed.
    """

    threads: tuple[int, ...] = ()
    """The other threads of this process whose present wait it could end."""
    descriptors: tuple[int, ...] = ()
    """The open descriptors that it could read, write, unlock or close."""
    ends: tuple[str, ...] = ()
    """The names of the pipes, sockets, event descriptors and terminals among those."""
    unlocks: bool = False
    """Whether one of those descriptors holds a file lock."""
    semaphores: tuple[int, ...] = ()
    """The inodes of the mappings behind the multiprocessing semaphores that it can touch."""
    children: tuple[int, ...] = ()
    """The PIDs of the `Popen`, `multiprocessing.Process` and `psutil.Process` objects that it can touch."""
    packages: tuple[str, ...] = ()
    """The top-level packages outside the standard library whose code or objects it reaches, and "ctypes"."""
    native: bool = False
    """Whether one of those packages has compiled code, whose doings cannot be followed."""
    signals: bool = False
    """Whether the user's code in it can signal or interrupt a process or thread, run `kill`, set an alarm or exit."""
    raises: bool = False
    """Whether a handler can raise an exception in the main thread. It is never set for a thread."""
    exits: bool = False
    """Whether a handler can call `sys.exit`. It is never set for a thread."""
    users_code: bool = False
    """Whether it could come to run code that lies outside the installed packages and the standard library."""
    guessed_ends: tuple[str, ...] = ()
    """Those of `ends` that count only because it holds an integer which is their descriptor's number."""
    guessed_unlocks: bool = False
    """The same for `unlocks`."""
    partial: bool = False
    """Whether this is only what was seen, by a walk that was cut short or met code which can find anything."""


def union(reaches: Collection[Reach]) -> Reach:
    """Return all that any of these takes in. Nothing in it counts as a guess."""
    fields: dict[str, Any] = {}
    for name in Reach.__struct_fields__:
        values = [getattr(reach, name) for reach in reaches]
        if not name.startswith("guessed"):
            fields[name] = any(values) if isinstance(values[0], bool) else tuple(sorted(set().union(*values)))
    return Reach(**fields)


class Handler(Record, frozen=True):
    """A Python signal handler."""

    signal: str
    """The signal's name without "SIG"."""
    reach: Reach | None = None
    """None is unknown."""


class ProcessReach(Record, frozen=True):
    """The reach of everything in one process that runs Python code."""

    threads: dict[int, Reach]
    """The reach of each thread, by its id. That of a thread which is missing is unknown."""
    handlers: dict[str, Reach | None] | None
    """The reach of each Python handler, or None where it is unknown, by the signal's name without "SIG".

    The default handler of SIGINT is left out. The whole is None if the table of handlers was not found.
    """
    gaps: tuple[str, ...] = ()
    """Sentences for the report, on what was cut short or could not be read."""
    objects: int = 0
    """How many objects were visited."""
    unsettled: bool = False
    """Whether some reach is unknown only because its objects kept changing, so that another reading may do better."""
    parked: Parking = ""
    """Whether the main thread's source shows that it waits for Ctrl-C. "for good" is only in saved files."""
    dead: dict[str, Reach] = field(default_factory=dict)
    """What the threads that died of an exception could have touched, by their names. Only the hook knows them."""
