"""What a walk can come upon.

An `int` is the object at that address. A `str` is a name that reached code uses, which unlocks the methods and module
attributes of that name. The other nodes are the classes below.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec


class Special(msgspec.Struct, frozen=True, gc=False):
    """A node that is neither an object nor a name."""


class Runs(Special, frozen=True):
    """A code object, run with this dict as its globals."""

    code: int
    globals: int


class Body(Special, frozen=True):
    """What a function or a class leads to, without the effects that it would have if the user's code called it."""

    address: int


class Data(Special, frozen=True):
    """What an object holds or names, as far as a package's replacement for `print` is followed."""

    address: int


class Members(Special, frozen=True):
    """A module's dict, of which only the entries that reached code names are followed."""

    address: int


class Opened(Special, frozen=True):
    """All the members of a class or of a module's dict, as a computed name could find them."""

    address: int


class UsersModules(Special, frozen=True):
    """The user's modules, of which a library that imports by name finds those whose names it holds."""


class Mark(Special, frozen=True):
    """A node that leads nowhere by itself. It is a finding, or the condition of some link."""

    kind: str
    value: int | str = 0


Node = int | str | Special


class Links(NamedTuple):
    """Where a node leads."""

    always: Sequence[Node] = ()
    conditional: Sequence[tuple[Node, Node]] = ()
    """Each pair is a condition and a target, which is followed if the same thread also reaches the condition."""


NOWHERE = Links()
LOCAL_DUMMY = "_thread._localdummy"
"""The type of the objects by which a `threading.local` learns that a thread has ended."""

# Findings, with the kinds of those that have a value.
SIGNALS = Mark("signals")
STARTS_PROGRAMS = Mark("starts_programs")
NAMES_KILL = Mark("names_kill")
RAISES = Mark("raises")
EXITS = Mark("exits")
USERS_CODE = Mark("users_code")
LIBRARY_FINDS_ANYTHING = Mark("library_finds_anything")
RAW_DESCRIPTORS = Mark("raw_descriptors")
WRAPS_DESCRIPTORS = Mark("wraps_descriptors")
DESCRIPTOR, SEMAPHORE, CHILD, PACKAGE = "descriptor", "semaphore", "child", "package"
NUMBER, CONSTANT = "number", "constant"
"""An int that is the number of an open descriptor, found among the data or in the user's code."""

# Findings that leave the reach partial. Each value completes a sentence of the report.
UNKNOWN = "unknown"
TORN = Mark(UNKNOWN, "its objects kept changing, or could not be read")
NOT_BEGUN = Mark(UNKNOWN, "its stack could not be read in time")
TOO_LARGE = Mark(UNKNOWN, "the walk was cut short at its limit of objects or time")
ANYTHING = Mark(UNKNOWN, "its code can get hold of any object")
CALLS_C = Mark(UNKNOWN, "its code can call C through ctypes")
NOT_LOADED = Mark(UNKNOWN, "its code imports a module that is not loaded yet")

# Conditions, with the kinds of those that have a value.
ANY_NAME = Mark("any_name")
"""The user's code looks up an attribute by a computed name."""
ASYNCIO = Mark("asyncio")
"""Some of asyncio is reached, which can find the running loop."""
USERS_NAME = "users_name"
"""The user's own code uses this name."""
OWN_PACKAGE = "own_package"
"""This installed package is what the thread or the handler runs, so that it counts as the user's code."""
DISPATCHES = "dispatches"
"""This code object of a library looks up attributes by names that may be computed."""
THREAD_KEY = "thread_key"
"""A `threading.local` files this thread's values under the object at this address."""
