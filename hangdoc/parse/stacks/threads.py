"""What a stack's frames say about its thread, and the joining of its native and Python sides."""

from msgspec.structs import replace

from hangdoc.model.snapshot import Frame
from hangdoc.parse.stacks.stack import Gaps, Stack

MAX_FRAMES = 1000
"""The most frames that are kept of a stack: half from its inner end and half from its outer."""

_MAIN = ("_start", "__libc_start_main", "__libc_start_call_main", "Py_Main", "Py_RunMain", "Py_BytesMain")
_FINALISING = ("Py_Finalize", "Py_FinalizeEx", "__run_exit_handlers")
_PYTHON_MAIN = ("<module>", "_run_module_as_main", "_shutdown")
_STARTED = ("start_thread", "clone", "clone3", "__clone", "__clone3", "_pthread_start", "_bootstrap_inner")
_FORKED_WORKERS = ("ForkPoolWorker-", "ForkProcess-")
_ONLY_IN_A_FORK = (
    ("PyOS_AfterFork",),
    ("PyOS_AfterFork_Child",),
    ("spawn_worker", "init_process"),  # gunicorn
    ("fork_work_horse", "main_work_horse"),  # RQ
)
_EVALUATORS = ("_PyEval_EvalFrameDefault", "PyEval_EvalFrameEx")
# Markdown shows `__enter__` as a bold `enter`. `call` and `next` are left alone, being common names in their own right.
_BOLD = ("init", "enter", "exit", "del", "iter", "getitem")


def looks_main(stack: Stack) -> bool:
    if stack.name == "MainThread":
        return True
    if not stack.frames or looks_started(stack):
        return False
    last = stack.frames[-1]
    if begins_worker(last):
        return True
    if last.function in (_PYTHON_MAIN if last.kind == "python" else ("main",)):
        return True
    return any(frame.kind == "native" and frame.function in (*_MAIN, *_FINALISING) for frame in stack.frames[-12:])


def looks_started(stack: Stack) -> bool:
    return any(frame.function.rpartition(".")[2] in _STARTED for frame in stack.frames[-3:])


def is_forked(stack: Stack) -> bool:
    """Whether it is the main thread of one of multiprocessing's workers."""
    return any(map(begins_worker, stack.frames))


def was_forked(stack: Stack) -> bool:
    """Return whether the stack shows that its process was forked, and has not called exec since.

    A frame in `popen_fork.py` is not enough: a parent passes through it too, when it joins a worker.
    """
    functions = {frame.function.rpartition(".")[2] for frame in stack.frames}
    if any(functions.issuperset(signs) for signs in _ONLY_IN_A_FORK):
        return True
    has_parents_frames = any((frame.file or "").endswith("popen_fork.py") for frame in stack.frames)
    return is_forked(stack) and (has_parents_frames or stack.dump.name.startswith(_FORKED_WORKERS))


def begins_worker(frame: Frame) -> bool:
    return frame.function.endswith("_bootstrap") and (frame.file or "").endswith("process.py")


def is_python(stack: Stack) -> bool:
    return any(frame.kind == "python" or frame.function.startswith(("Py", "_Py")) for frame in stack.frames)


def fit(stack: Stack, gaps: Gaps) -> None:
    """Bound a stack's depth, and give back the underscores that Markdown took."""
    if len(stack.frames) > MAX_FRAMES:
        gaps.note(f"The middle of a stack of more than {MAX_FRAMES} frames was left out", stack.at)
        stack.frames = stack.frames[: MAX_FRAMES // 2] + stack.frames[-MAX_FRAMES // 2 :]
    if not any(frame.function.endswith("__") for frame in stack.frames):
        stack.frames = [_with_underscores(frame) for frame in stack.frames]


def _with_underscores(frame: Frame) -> Frame:
    library = frame.kind == "python" and "/lib/python" in (frame.file or "")
    bold = frame.function in _BOLD and (frame.function in ("enter", "del", "getitem") or _in_standard_library(frame))
    return replace(frame, function=f"__{frame.function}__") if library and bold else frame


def _in_standard_library(frame: Frame) -> bool:
    """Return whether a library frame is the standard library's, where a bare `init` must be `__init__`.

    `ray.init` and `horovod.init` are real, but the standard library has no such function that can hang.
    """
    return "-packages/" not in (frame.file or "")


def both_sides(kept: Stack, other: Stack) -> None:
    """Merge a thread's `bt` and its `py-bt` into `kept`."""
    native, python = (other.frames, kept.frames) if kept.py_bt else (kept.frames, other.frames)
    kept.frames = _merged(native, python) if native and python else native or python
    kept.py_bt = kept.py_bt and other.py_bt
    if kept.wait.kind == "unknown":
        kept.wait = other.wait


def _merged(native: list[Frame], py_bt: list[Frame]) -> list[Frame]:
    python = [frame for frame in py_bt if frame.kind == "python"]
    if any(frame.kind == "python" for frame in native):
        return native
    evaluator = next((name for name in _EVALUATORS if any(frame.function == name for frame in native)), None)
    places = [index for index, frame in enumerate(native) if frame.function == evaluator]
    if len(places) == len(python):
        standing_in = dict(zip(places, python, strict=True))
        return [standing_in.get(index, frame) for index, frame in enumerate(native)]
    # From Python 3.11 on, one call of the evaluator runs many frames, and py-bt does not say which.
    first = places[0] if places else len(native)
    return native[:first] + python + [frame for frame in native[first:] if frame.function != evaluator]
