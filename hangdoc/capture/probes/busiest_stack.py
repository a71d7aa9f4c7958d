"""Read the Python stack of the thread that is most likely to be allocating. Reading it stops nothing."""

from hangdoc.capture.cpython.pyspy import PythonStack, python_stacks
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux import procfs
from hangdoc.model.snapshot import Frame


def busiest_stack(pid: int) -> tuple[Frame, ...]:
    """Return the frames of a running thread, or else of the GIL's holder or the main thread; none if unreadable."""

    def rank(stack: PythonStack) -> tuple[bool, ...]:
        stat = procfs.stat(pid, stack.os_thread_id) if stack.os_thread_id else None
        return not (stat and stat.state == "R"), not stack.owns_gil, stack.frames[-1].name == "_bootstrap"

    try:
        stacks = [stack for stack in python_stacks(pid, moving=True) if stack.frames]
    except ToolFailed:
        return ()
    frames = min(stacks, key=rank).frames if stacks else ()
    return tuple(Frame("python", frame.name, frame.filename, frame.line) for frame in frames)
