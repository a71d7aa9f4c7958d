"""Run by gdb: unwind every thread of the core that it has open, and print the addresses as one line of JSON.

    gdb -batch -x unwind_core.py PROGRAM CORE

No symbol is looked up, which is what makes `thread apply all bt` slow on libraries the size of TensorFlow's.
"""

import json
import os

import gdb

DEEPEST = int(os.environ.get("HANGDOC_DEEPEST", "1024"))


def trace_of(thread: gdb.InferiorThread) -> "tuple[list[tuple[int, bool]], int | None, int | None]":
    """Return the frames, and the stack pointer and the frame pointer in the last of them.

    A frame is its address, and whether that is where a call returns to rather than where the thread was.
    """
    last = None
    found: list[tuple[int, bool]] = []
    returns = False
    try:
        thread.switch()
        frame: gdb.Frame | None = gdb.newest_frame()
        while frame is not None and frame.pc() and len(found) < DEEPEST:
            signalled = frame.type() == gdb.SIGTRAMP_FRAME
            found.append((int(frame.pc()), returns and not signalled))
            returns, last = not signalled, frame
            frame = frame.older()
    except gdb.error:
        pass  # The stack goes on beyond what was copied.
    if last is None:
        return found, None, None
    is_arm = last.architecture().name().startswith("aarch64")
    return found, register(last, "sp"), register(last, "x29" if is_arm else "rbp")


def register(frame: gdb.Frame, name: str) -> "int | None":
    try:
        return int(frame.read_register(name)) % (1 << 64)
    except gdb.error:
        return None


def main() -> None:
    for setting in ("backtrace past-entry on", "backtrace past-main on"):
        gdb.execute("set " + setting)
    found = {thread.ptid[1] or thread.ptid[0]: trace_of(thread) for thread in gdb.selected_inferior().threads()}
    print("\nframes: " + json.dumps(found))


main()
