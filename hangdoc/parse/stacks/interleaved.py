"""Sorts out the tracebacks that several processes print at once, as a pool's workers do on Ctrl-C."""

from dataclasses import dataclass, field

from hangdoc.model.snapshot import Frame
from hangdoc.parse.stacks.stack import Gaps
from hangdoc.parse.stacks.threads import begins_worker

INTERRUPT = "KeyboardInterrupt"
MAX_OPEN = 64
_OUTERMOST = ("<module>", "_bootstrap", "_bootstrap_inner", "_run_module_as_main")


@dataclass(eq=False, slots=True)
class Traceback:
    at: int
    thread: str = ""
    announced: str | None = None
    """The exception that the header names, as IPython's does."""
    ending: str | None = None
    frames: list[Frame] = field(default_factory=list)
    """Outermost first."""
    seen: set[Frame] = field(default_factory=set)
    source: str = ""
    """The line below its last frame, which usually names the next."""

    @property
    def of_worker(self) -> bool:
        return bool(self.frames) and begins_worker(self.frames[0])


class Tracebacks:
    def __init__(self, gaps: Gaps) -> None:
        self.all: list[Traceback] = []
        self.open: list[Traceback] = []
        """The tracebacks that have not ended, with the one most recently added to last."""
        self._gaps = gaps
        self._calls: set[tuple[Frame, str | None, str]] = set()
        self._interrupts = 0

    def begin(self, traceback: Traceback) -> None:
        if len(self.open) >= MAX_OPEN or traceback.announced:
            self.end_all()
        self.all.append(traceback)
        self.open.append(traceback)

    def add(self, frame: Frame, source: str, line: int) -> None:
        if not self.open or self._lost_its_header(frame):
            self.begin(Traceback(line))
        best = self.open[-1]
        if len(self.open) > 1:
            workers = any(traceback.of_worker for traceback in self.open)
            if workers:
                best = max(reversed(self.open), key=lambda traceback: self._fit(traceback, frame))
            if best is not self.open[-1]:
                self._gaps.note("Tracebacks of several processes are mixed; whose each frame is was inferred", best.at)
                self.open.remove(best)
                self.open.append(best)
        if best.frames:
            self._calls.add((best.frames[-1], frame.file, frame.function))
        best.frames.append(frame)
        best.seen.add(frame)
        best.source = source[:200]

    def end(self, exception: str) -> None:
        if not exception.startswith(INTERRUPT):
            self.open.pop().ending = exception
        else:
            # The line does not say whose it is, so all stay open until each has had one.
            self._interrupts += 1
        if self._interrupts >= len(self.open) or not any(traceback.of_worker for traceback in self.open):
            self.end_all(keep_empty=True)

    def end_all(self, keep_empty: bool = False) -> None:
        begun = [traceback for traceback in self.open if traceback.frames]
        for traceback in begun[::-1][: self._interrupts]:
            traceback.ending = INTERRUPT
        self.open = [traceback for traceback in self.open if keep_empty and not traceback.frames]
        self._interrupts = 0

    def _lost_its_header(self, frame: Frame) -> bool:
        """Whether a worker's frame fits no open traceback, as when a paste begins in the middle."""
        if begins_worker(frame):
            return all(traceback.frames for traceback in self.open)
        workers = sum(traceback.of_worker for traceback in self.open)
        return workers > 1 and all(frame in traceback.seen for traceback in self.open)

    def _fit(self, traceback: Traceback, frame: Frame) -> int:
        """Score how well a frame would continue this traceback; higher is better."""
        outermost = frame.function in _OUTERMOST
        if not traceback.frames:
            return 20 if outermost else -5
        caller = traceback.frames[-1]
        if frame in traceback.seen:
            return -10
        named = f"{frame.function}(" in traceback.source
        entered = frame.function == "__enter__" and traceback.source.startswith("with ")
        score = _plausible(traceback, frame)
        if (caller, frame.file, frame.function) in self._calls:
            score += 8
        if named or entered:
            score += 4
        return score


def _plausible(traceback: Traceback, frame: Frame) -> int:
    caller = traceback.frames[-1]
    if (caller.file, caller.function) == (frame.file, frame.function):
        return -2
    # multiprocessing calls a worker's function through a variable, so that its name is not on the line.
    return 2 if "(*" in traceback.source else int(caller.file == frame.file)
