"""One process's use of the processor, memory and GPUs over time, from its pulses."""

from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.model.look import Beat, Counters
from hangdoc.model.snapshot import Gpu, Sample, Throttle
from hangdoc.track.timeline import Timeline

BUSY_SHARE = 0.05
RECENT_SAMPLES = 60
MOST_SAMPLES = 240


class Rhythm(NamedTuple):
    """How a process used the processor between two pulses, roughly. A change in this calls for a look."""

    main_ran: bool
    main_busy: bool
    busy: bool


class Usage:
    def __init__(self, main: Counters | None, timeline: Timeline) -> None:
        self._timeline = timeline
        self._samples: list[Sample] = []
        self._gpu_idle_since: float | None = None
        self._gpu = Gpu()
        self.main = main
        self.main_ran_at = timeline.now
        self.resident = 0
        self.rhythm: Rhythm | None = None

    def note_beat(self, beat: Beat) -> None:
        now, main_ran = self._timeline.now, beat.main != self.main
        self.rhythm = Rhythm(main_ran, beat.main_cores > BUSY_SHARE, beat.cores > BUSY_SHARE)
        if main_ran:
            self.main_ran_at = now
        self.main, self.resident = beat.main, beat.resident_bytes
        self._keep(Sample(now, beat.cores, self.resident, self._gpu.busy, self._gpu.used_bytes))

    def note_gpu(self, busy: bool | None, used_bytes: int | None, throttle: Throttle | None) -> None:
        self._gpu = Gpu(busy, None, used_bytes, throttle)
        if busy is not False:
            self._gpu_idle_since = None
        elif self._gpu_idle_since is None:
            self._gpu_idle_since = self._timeline.now

    @property
    def gpu(self) -> Gpu:
        return replace(self._gpu, idle_for=self._timeline.age(self._gpu_idle_since))

    @property
    def last_resident(self) -> int:
        """The larger of its last two sizes, since a process that is ending has begun to give its memory back."""
        return max(islice(filter(None, (sample.resident_bytes for sample in reversed(self._samples))), 2), default=0)

    def samples(self) -> tuple[Sample, ...]:
        now = self._timeline.now
        return tuple(
            Sample(round(now - s.age, 1), s.cores, s.resident_bytes, s.gpu_busy, s.gpu_bytes) for s in self._samples
        )

    def _keep(self, sample: Sample) -> None:
        """Store a sample, whose `age` holds its moment. Old ones thin out evenly, and those with more memory stay."""
        self._samples.append(sample)
        if len(self._samples) > MOST_SAMPLES:
            old, recent = self._samples[:-RECENT_SAMPLES], self._samples[-RECENT_SAMPLES:]
            step = (old[-1].age - old[0].age) / (MOST_SAMPLES // 2) or 1
            peaks = {(each.age - old[0].age) // step: each for each in sorted(old, key=lambda s: s.resident_bytes)}
            self._samples = [*sorted(peaks.values(), key=lambda each: each.age), *recent]
