"""One reader of NVML for all jobs, on a thread of its own."""

import threading
import time
from collections import deque

from hangdoc.capture.gpu.nvml import DEADLINE, Gpus, GpuSample, busy_in_any

PERIOD = 1.0
"""Seconds between two samples."""
LINGER = 30.0
"""Seconds for which sampling goes on after a job last asked."""
KEPT = 32
"""How many of the latest samples are kept."""


class SharedGpus:
    """Samples the GPUs for all jobs, but only while some job has lately asked."""

    def __init__(self) -> None:
        self._gpus = Gpus()
        self._samples: deque[GpuSample | None] = deque(maxlen=KEPT)
        self._count = 0
        self._asked_at = 0.0
        self._changed = threading.Condition()
        threading.Thread(target=self._sample, name="gpus", daemon=True).start()

    @property
    def gap(self) -> str:
        return self._gpus.gap

    def since(self, count: int | None) -> tuple[int, list[GpuSample | None]]:
        """Wait for a sample beyond the first `count`, and return the new count and the samples since.

        There is always at least one; None stands for a sample that failed or did not come in time.
        """
        with self._changed:
            lapsed = time.monotonic() - self._asked_at > LINGER
            count = self._count if count is None or lapsed else count
            self._asked_at = time.monotonic()
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._count > count, DEADLINE + PERIOD)
            new = self._count - count
            return self._count, list(self._samples)[-new:] if new else [None]

    def _sample(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: time.monotonic() - self._asked_at <= LINGER)
            sample = self._gpus.sample()
            with self._changed:
                self._samples.append(sample)
                self._count += 1
                self._changed.notify_all()
            time.sleep(PERIOD)


class GpuView:
    """One job's view of the shared samples: a process is idle only if it was in all since that job last asked."""

    def __init__(self, shared: SharedGpus) -> None:
        self._shared = shared
        self._count: int | None = None

    @property
    def gap(self) -> str:
        return self._shared.gap if self._count is not None else ""

    def sample(self) -> GpuSample | None:
        self._count, samples = self._shared.since(self._count)
        readable = [sample for sample in samples if sample]
        if len(readable) < len(samples):
            return None
        pids = {pid for sample in readable for pid in sample.busy}
        busy = {pid: busy_in_any(sample.is_busy(pid) for sample in readable) for pid in pids}
        return readable[-1]._replace(busy=busy, all_idle=all(sample.all_idle for sample in readable))
