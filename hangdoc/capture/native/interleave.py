"""Merge a thread's Python frames into its native stack, each run of them in place of the call that executes it."""

from hangdoc.capture.cpython.pyspy import PythonStack
from hangdoc.model.snapshot import Frame

EVALUATOR = ("_PyEval_EvalFrameDefault", "_TAIL_CALL_")


def interleave(native: tuple[Frame, ...], python: tuple[Frame, ...], stack: PythonStack | None) -> tuple[Frame, ...]:
    if not stack:
        return native
    # Up to 3.11, py-spy marks the first frame of each call of the evaluator `is_entry`; later, `is_shim_entry`.
    by_entry = any(frame.is_entry for frame in stack.frames)
    runs: list[list[Frame]] = [[]]
    for frame, marks in zip(python, stack.frames, strict=True):
        runs[-1].append(frame)
        if marks.is_entry if by_entry else marks.is_shim_entry:
            runs.append([])
    pending = [run for run in reversed(runs) if run]
    merged: list[Frame] = []
    after_python = len(native)
    for index, frame in enumerate(native):
        # The tail-calling interpreter of 3.14 shows the current instruction's handler above the evaluator.
        repeated = index and native[index - 1].function.startswith(EVALUATOR[1])
        if not frame.function.startswith(EVALUATOR) or not (pending or repeated):
            merged.append(frame)
        elif not repeated:
            merged += pending.pop()
            after_python = len(merged)
    merged[after_python:after_python] = [frame for run in reversed(pending) for frame in run]
    return tuple(merged)
