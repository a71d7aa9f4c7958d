"""Read the cheapest signs of life of one process: its CPU clocks and its resident memory."""

import os
import time

from hangdoc.linux import procfs, tasks
from hangdoc.model.look import Beat

PAGE = os.sysconf("SC_PAGE_SIZE")


class PulseReader:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._read_at, self._cpu = time.monotonic(), tasks.process_cpu(pid)
        self._resident = 0
        self.main = tasks.counters(pid, pid)
        self.main_ran = False
        """Whether the main thread ran between the last two beats."""

    def beat(self) -> Beat | None:
        """Return the process's use of the processor since the last call, or None if it is gone."""
        now, cpu = time.monotonic(), tasks.process_cpu(self._pid)
        if cpu is None or self._cpu is None:
            return None
        main = tasks.counters(self._pid, self._pid) if cpu != self._cpu else self.main
        if cpu != self._cpu or not self._resident:
            self._resident = int([*procfs.text(f"/proc/{self._pid}/statm").split(), "0", "0"][1]) * PAGE
        elapsed = max(now - self._read_at, 1e-3) * 1e9
        cores = (cpu - self._cpu) / elapsed
        main_cores = (main.cpu - self.main.cpu) / elapsed if main and self.main else 0
        self.main_ran = main != self.main
        self._read_at, self._cpu, self.main = now, cpu, main
        return Beat(self._pid, round(cores, 3), round(main_cores, 3), main, self._resident)

    def is_being_woken(self) -> bool:
        """Return whether the main thread ran before the last beat, and now waits with no timeout."""
        call = self._main_call()
        return bool(call and call.name == "futex" and not call.arguments[3])

    def is_between_naps(self) -> bool:
        """Return whether the main thread ran before the last beat, and now sleeps."""
        call = self._main_call()
        # Before 3.11, Python sleeps in a `select` of no descriptors.
        return bool(call and (call.name == "sleep" or (call.name == "select" and not call.arguments[0])))

    def _main_call(self) -> tasks.Syscall | None:
        return tasks.parse_syscall(procfs.text(f"/proc/{self._pid}/syscall")) if self.main_ran else None
