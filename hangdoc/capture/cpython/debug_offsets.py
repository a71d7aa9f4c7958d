"""Read the offsets that CPython publishes from 3.13 on, in `_Py_DebugOffsets` at the start of `_PyRuntime`."""

from hangdoc.capture.cpython.layouts import Layout
from hangdoc.linux import procfs
from hangdoc.linux.memory import LARGEST_READ, WORD, Memory, Unreadable

COOKIE = b"xdebugpy"
VERSION, FREE_THREADED = 1, 2
"""The words that follow the cookie."""
LARGEST_OFFSET = 1 << 20
FIELDS = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "state_frame": "thread_state.current_frame",
    "state_thread_id": "thread_state.thread_id",
    "frame_back": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_locals": "interpreter_frame.localsplus",
    "frame_owner": "interpreter_frame.owner",
    "code_instructions": "code_object.co_code_adaptive",
}
"""The name in that structure of each field of a Layout that it has."""
PLACES = {
    13: (5, 8, 9, 23, 24, 29, 30, 32, 33, 43),
    14: (5, 8, 9, 26, 27, 32, 33, 35, 36, 48),
    15: (5, 8, 9, 26, 30, 40, 41, 43, 44, 56),
}
"""Which word holds each of FIELDS. The structure itself changes with each minor version."""


def published(space: procfs.AddressSpace, memory: Memory, image: range, layout: Layout) -> tuple[Layout, int]:
    """Return the layout with its published offsets filled in, and the address of `_PyRuntime`. Raises Unreadable."""
    places = PLACES[layout.minor]
    for mapping in space.mappings:
        if mapping.start in image and "w" in mapping.permissions and mapping.inode:
            at = memory.some(mapping.start, min(mapping.end - mapping.start, LARGEST_READ)).find(COOKIE)
            if at >= 0 and at % WORD == 0:
                words = memory.words(mapping.start + at, max(places) + 1)
                offsets = {name: words[place] for name, place in zip(FIELDS, places, strict=True)}
                is_known = words[VERSION] >> 16 == 3 << 8 | layout.minor and not words[FREE_THREADED]
                if is_known and max(offsets.values()) < LARGEST_OFFSET:
                    return layout._replace(**offsets), mapping.start + at
    raise Unreadable("no _Py_DebugOffsets")
