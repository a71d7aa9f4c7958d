"""Find the CPython in a process, and its version."""

import os
import re
from typing import NamedTuple

from hangdoc.capture.cpython.layouts import LAYOUTS, Layout
from hangdoc.linux import elf, procfs
from hangdoc.linux.memory import Memory, Unreadable

INTERPRETER_FILE = re.compile(r"(?:lib)?python(?:(\d)(?:\.(\d+))?([a-z]*))?(?:\.so[.\d]*)?(?: \(deleted\))?$")
EXTENSION_TAG = re.compile(r"(?:\.cpython-|/lib(?:64)?/python)(3)\.?(\d+)([a-z]*)[-/]")


class Runtime(NamedTuple):
    version: str
    layout: Layout | None
    """The offsets into its structures. None for an unknown version, or a free-threaded or debug build."""
    image: range
    """Where its code and static data lie. The GIL is among the data."""


def find_runtime(space: procfs.AddressSpace, memory: Memory) -> Runtime | None:
    found = [
        (m, name) for m in space.mappings if not m.offset and (name := INTERPRETER_FILE.match(os.path.basename(m.path)))
    ]
    if not found:
        return None
    header, name = max(found, key=lambda pair: pair[1].string.startswith("lib"))
    # A virtual environment's copy is called plain `python`; the extension modules that it loaded tell its version.
    tag = name if name[2] else next(filter(None, (EXTENSION_TAG.search(m.path) for m in space.mappings)), None)
    try:
        image = elf.Image(memory, header.start).extent
    except Unreadable:
        image = range(0)
    if not tag:
        return Runtime("unknown", None, image)
    major, minor, build = tag.groups()
    known = major == "3" and build in ("", "m")
    return Runtime(f"{major}.{minor}{build.strip('m')}", LAYOUTS.get(int(minor)) if known else None, image)
