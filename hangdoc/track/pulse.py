"""The cheapest watch on a process: CPU clocks and resident memory, about once a second."""

import os
import time
from itertools import islice

from hangdoc.capture.clock import Clock
from hangdoc.linux import procfs, tasks
from hangdoc.model.snapshot import Gpu, Sample

BUSY_SHARE = 0.05
RECENT_SAMPLES = 60
MOST_SAMPLES = 240
PAGE = os.sysconf("SC_PAGE_SIZE")


class Pulse:
    def __init__(self, pid: int, clock: Clock) -> None:
        self._pid, self._clock = pid, clock
        self._read_at, self._cpu = time.monotonic(), tasks.process_cpu(pid)
        self._samples: list[Sample] = []
        self._gpu_idle_since: float | None = None
        self._gpu = Gpu()
        self.main = tasks.counters(pid, pid)
        self.main_ran_at = clock.now
        self.resident = 0
        self.pace: tuple[bool, bool, bool] | None = None
        """Whether its main thread ran, whether that was busy, and whether the whole process was."""

    def beat(self) -> bool:
        """False if the process is gone."""
        now, cpu = time.monotonic(), tasks.process_cpu(self._pid)
        if cpu is None or self._cpu is None:
            return False
        main = tasks.counters(self._pid, self._pid) if cpu != self._cpu else self.main
        if cpu != self._cpu or not self.resident:
            self.resident = int([*procfs.text(f"/proc/{self._pid}/statm").split(), "0", "0"][1]) * PAGE
        elapsed = max(now - self._read_at, 1e-3) * 1e9
        cores = (cpu - self._cpu) / elapsed
        main_share = (main.cpu - self.main.cpu) / elapsed if main and self.main else 0
        self.pace = (main != self.main, main_share > BUSY_SHARE, cores > BUSY_SHARE)
        if main != self.main:
            self.main_ran_at = self._clock.now
        self._read_at, self._cpu, self.main = now, cpu, main
        self._keep(Sample(self._clock.now, round(cores, 3), self.resident, self._gpu.busy, self._gpu.used_bytes))
        return True

    def is_being_woken(self) -> bool:
        """Whether its main thread ran since the last beat, and now waits with no timeout."""
        call = tasks.parse_syscall(procfs.text(f"/proc/{self._pid}/syscall")) if self.pace and self.pace[0] else None
        return bool(call and call.name == "futex" and not call.arguments[3])

    def note_gpu(self, busy: bool | None, used_bytes: int | None) -> None:
        self._gpu = Gpu(busy, None, used_bytes)
        if busy is not False:
            self._gpu_idle_since = None
        elif self._gpu_idle_since is None:
            self._gpu_idle_since = self._clock.now

    @property
    def gpu(self) -> Gpu:
        return Gpu(self._gpu.busy, self._clock.age(self._gpu_idle_since), self._gpu.used_bytes)

    @property
    def last_resident(self) -> int:
        """Before it began to give its memory back, if it has ended."""
        return max(islice(filter(None, (sample.resident_bytes for sample in reversed(self._samples))), 2), default=0)

    def samples(self) -> tuple[Sample, ...]:
        now = self._clock.now
        return tuple(
            Sample(round(now - s.age, 1), s.cores, s.resident_bytes, s.gpu_busy, s.gpu_bytes) for s in self._samples
        )

    def _keep(self, sample: Sample) -> None:
        """Here `age` holds the moment. Old samples thin out evenly, and of two the one with more memory stays."""
        self._samples.append(sample)
        if len(self._samples) > MOST_SAMPLES:
            old, recent = self._samples[:-RECENT_SAMPLES], self._samples[-RECENT_SAMPLES:]
            step = (old[-1].age - old[0].age) / (MOST_SAMPLES // 2) or 1
            peaks = {(each.age - old[0].age) // step: each for each in sorted(old, key=lambda s: s.resident_bytes)}
            self._samples = [*sorted(peaks.values(), key=lambda each: each.age), *recent]
