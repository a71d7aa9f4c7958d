"""Offsets into CPython's structures on 64-bit Linux, for builds with a GIL. Tests hold them against the headers."""

from typing import NamedTuple

# The same in every version.
OBJECT_TYPE = 8
OBJECT_BODY = 16  # a size, a module's dict, a lock's semaphore: whatever follows PyObject_HEAD
TYPE_NAME = 24
TYPE_FLAGS = 168
TYPE_DICT_OFFSET = 288
DICT_KEYS = 32
BYTES_DATA = 32
STRING_STATE = 32
INT_DIGITS = 24
FUNCTION_DEFINITION = 16
FUNCTION_SELF = 24
DESCRIPTOR_DEFINITION = 40
RLOCK_OWNER = 24
STATE_NEXT = 8
STATE_INTERPRETER = 16

# From 3.11 on.
CODE_EXCEPTION_TABLE = 40
FRAME_INSTRUCTION = 56
FRAME_IS_ENTRY_3_11 = 68
MANAGED_DICT = -24
MANAGED_VALUES_3_11 = -32
FLAG_INLINE_VALUES = 1 << 2
FLAG_MANAGED_DICT = 1 << 4

# Up to 3.10.
FRAME_VALUE_STACK = 64


class Layout(NamedTuple):
    minor: int
    type_cached_keys: int
    string_data: int
    # From 3.13 on, those that `debug_offsets` lists are read from the process.
    state_thread_id: int = 0
    state_frame: int = 0
    frame_back: int = 0
    frame_code: int = 0
    frame_locals: int = 0
    runtime_interpreters: int = 0
    """Where `_PyRuntime`, which 3.6 lacks, has the newest interpreter."""
    interpreter_threads: int = 8
    frame_block_count: int = 0
    """The offset of the frame's count of blocks, up to 3.10. The block stack starts 8 bytes after it."""
    cframe_frame: int | None = None
    """On 3.11 and 3.12 the thread state points at a `_PyCFrame`, which points at the frame."""
    frame_owner: int = 0
    code_local_count: int = 0
    code_instructions: int = 0
    interpreter_next: int = 0
    before_with: int | None = None
    """The opcode that calls `__enter__`, from 3.11 to 3.13."""


LAYOUTS = {
    layout.minor: layout
    for layout in (
        Layout(6, 856, 48, 152, 24, 24, 32, 376, frame_block_count=128),
        Layout(7, 856, 48, 176, 24, 24, 32, 360, 24, frame_block_count=112),
        Layout(8, 872, 48, 176, 24, 24, 32, 360, 32, frame_block_count=112),
        Layout(9, 864, 48, 176, 24, 24, 32, 360, 32, frame_block_count=112),
        Layout(10, 872, 48, 176, 24, 24, 32, 352, 32, frame_block_count=104),
        Layout(11, 872, 48, 152, 56, 48, 32, 72, 40, 16, 0, 8, 69, 76, 184, before_with=53),
        Layout(12, 880, 40, 136, 56, 8, 0, 72, 40, 72, 0, 0, 70, 72, 192, before_with=53),
        Layout(13, 880, 40, code_local_count=72, before_with=2),
        Layout(14, 880, 40, code_local_count=72),
        Layout(15, 888, 40, code_local_count=72),
    )
}
