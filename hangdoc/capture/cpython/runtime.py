"""Find the CPython in a process, and its version."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture.cpython import debug_offsets
from hangdoc.capture.cpython.layouts import LAYOUTS, Layout
from hangdoc.capture.native.symbols import offset_of_export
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
    state: int = 0
    """The address of `_PyRuntime`, or zero if that was not found."""


def find_runtime(pid: int, space: procfs.AddressSpace, memory: Memory) -> Runtime | None:
    found = [
        (m, name) for m in space.mappings if not m.offset and (name := INTERPRETER_FILE.match(os.path.basename(m.path)))
    ]
    if not found:
        return None
    header, name = max(found, key=lambda pair: pair[1].string.startswith("lib"))
    # A virtual environment's copy is called plain `python`; the extension modules that it loaded tell its version.
    tag = name if name[2] else next(filter(None, (EXTENSION_TAG.search(m.path) for m in space.mappings)), None)
    image, bias = range(0), None
    with suppress(Unreadable):
        loaded = elf.Image(memory, header.start)
        image, bias = loaded.extent, loaded.bias
    if not tag:
        return Runtime("unknown", None, image)
    major, minor, build = tag.groups()
    known = major == "3" and build in ("", "m")
    version, layout = f"{major}.{minor}{build.strip('m')}", LAYOUTS.get(int(minor)) if known else None
    if layout and layout.minor in debug_offsets.PLACES:
        try:
            layout, state = debug_offsets.published(space, memory, image, layout)
        except Unreadable:
            return Runtime(version, None, image)
        return Runtime(version, layout, image, state)
    with suppress(Unreadable):
        if layout and bias is not None and (offset := offset_of_export(pid, header, b"_PyRuntime")):
            return Runtime(version, layout, image, bias + offset)
    return Runtime(version, layout, image)
