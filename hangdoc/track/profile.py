"""Keep one process's samples of stacks, and add them up."""

from collections import Counter, deque
from collections.abc import Iterable

from hangdoc.model.look import StackSample
from hangdoc.model.snapshot import USUAL_SAMPLES, Frame, Profile, Share

MOST_DENSE = 400
MOST_STACKS = 60


class TrackedSamples:
    def __init__(self) -> None:
        self._rare: deque[tuple[float, StackSample]] = deque(maxlen=USUAL_SAMPLES)
        self._dense: deque[tuple[float, StackSample]] = deque(maxlen=MOST_DENSE)

    def note(self, at: float, sample: StackSample, dense: bool) -> None:
        (self._dense if dense else self._rare).append((at, sample))

    def usual(self, before: float) -> Profile | None:
        return _profile([each for each in self._rare if each[0] < before])

    def lately(self, since: float) -> Profile | None:
        return _profile([each for each in self._dense if each[0] >= since])


def _profile(timed: list[tuple[float, StackSample]]) -> Profile | None:
    if not timed:
        return None
    (began, first), (ended, last), samples = timed[0], timed[-1], [sample for _, sample in timed]
    seconds = max(ended - began, 1.0)

    def shares(stacks: Iterable[tuple[Frame, ...]]) -> tuple[Share, ...]:
        counts = Counter(stacks).most_common(MOST_STACKS)
        return tuple(Share(frames, round(count / len(samples), 4)) for frames, count in counts)

    return Profile(
        samples=len(samples),
        main=shares(sample.main for sample in samples),
        workers=shares(stack for sample in samples for stack in sample.others),
        running=round(sum(sample.state == "R" for sample in samples) / len(samples), 3),
        on_disk=round(sum(sample.state == "D" for sample in samples) / len(samples), 3),
        queued=round((last.queued - first.queued) / 1e9 / seconds, 3),
        faults=round((last.faults - first.faults) / seconds, 1),
        seconds=round(ended - began, 3),
    )
