"""Have drgn unwind a copy of the stacks, where gdb cannot."""

from contextlib import suppress
from importlib.util import find_spec

from hangdoc.capture.forked import run_forked
from hangdoc.capture.native.corefile import Core, Place
from hangdoc.capture.tools import ToolFailed

DEADLINE = 60.0
"""Seconds that drgn may take."""


def unwind(core: Core, deepest: int) -> dict[int, list[Place]]:
    """Return up to `deepest` frames of each thread, by thread id. Raises ToolFailed if drgn is missing or fails."""
    if not find_spec("drgn"):
        raise ToolFailed("drgn is not installed")
    try:
        return run_forked("unwinding with drgn", lambda: _unwind(core, deepest), DEADLINE)
    except ToolFailed as error:
        raise ToolFailed(f"drgn failed: {error}") from None


def _unwind(core: Core, deepest: int) -> dict[int, list[Place]]:
    import drgn

    program = drgn.Program()
    program.set_enabled_debug_info_finders([])
    program.set_core_dump(f"/proc/self/fd/{core.stacks}")
    for fd, code in core.libraries.items():
        module = program.extra_module(str(fd), create=True)
        module.address_range = (code.start, code.stop)
        module.try_file(f"/proc/self/fd/{fd}", force=True)
        if module.loaded_file_status != drgn.ModuleFileStatus.HAVE:
            # It would follow frame pointers instead, and skip frames without saying so.
            raise ToolFailed("it refused a library's unwind table")
    found = {}
    for thread in program.threads():
        frames = []
        with suppress(LookupError):  # The stack goes on beyond what was copied.
            for frame in thread.stack_trace():
                frames.append((frame.pc, frame.interrupted))
        # The frame above an interrupted one is the signal trampoline, which is entered at its start and never called.
        trampolines = [interrupted for _, interrupted in frames[1:]] + [False]
        found[thread.tid] = [
            (pc, not (interrupted or trampoline))
            for (pc, interrupted), trampoline in zip(frames, trampolines, strict=False)
            if pc
        ][:deepest]
    return found
