"""Times a cold capture of a blocked process by hangdoc, pystack and gdb, side by side.

    python benchmarks/capture.py [--runs 5] [--no-gdb]

gdb needs over 2 GiB and many seconds for TensorFlow, so it is run once. The other figures are medians.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hangdoc.linux import procfs

TOOLS = Path(sys.executable).parent
CROWD = """
import sys, threading
threading.stack_size(1 << 18)
never = threading.Event()
for _ in range(int(sys.argv[1]) - 1):
    threading.Thread(target=never.wait).start()
print("ready", flush=True)
never.wait()
"""
TARGETS = {
    "TensorFlow": [str(Path(__file__).parents[1] / "tests/programs/capture/blocked_tensorflow.py")],
    "Python": ["-c", CROWD, "1000"],
}
MIB = 1 << 20


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    frozen: float | None = None
    """Seconds for which any thread was stopped. Only hangdoc reports it."""
    cpu_seconds: float = 0.0
    """Of the tool and its children."""


class Comparison(NamedTuple):
    threads: int
    hangdoc: Cost
    pystack: Cost
    gdb: Cost | None


@contextmanager
def blocked(arguments: list[str]) -> Iterator[int]:
    """The PID of a Python with these arguments, once it has blocked."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        try:
            if not job.stdout or job.stdout.readline() != b"ready\n":
                raise SystemExit("The process did not start; is the `tensorflow` extra installed?")
            yield job.pid
        finally:
            job.kill()


def resident(root: int) -> int:
    """Of a process and its descendants together. Pages that a fork shares count twice, so it errs high."""
    sizes = (procfs.text(f"/proc/{stat.pid}/statm").split() for stat in procfs.tree([root]))
    return sum(int(size[1]) for size in sizes if size) * os.sysconf("SC_PAGE_SIZE")


def measure(command: list[str], whole_tree: bool = False) -> tuple[Cost, bytes]:
    """Its cost and its output. The peak is its largest process's; sampling the `whole_tree` takes time from it."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("DEBUGINFOD")}
    peaks, over = [0], threading.Event()

    def sample() -> None:
        while whole_tree and not over.wait(0.002):
            peaks.append(resident(tool.pid))

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        tool = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, cwd=folder, env=environment)
        sampler = threading.Thread(target=sample)
        sampler.start()
        _, tool.returncode, usage = os.wait4(tool.pid, 0)
        seconds = time.perf_counter() - began
        over.set()
        sampler.join()
        output.seek(0)
        return Cost(seconds, max(usage.ru_maxrss << 10, *peaks), None, usage.ru_utime + usage.ru_stime), output.read()


def by_hangdoc(pid: int, whole_tree: bool = False) -> Cost:
    cost, output = measure([str(TOOLS / "hangdoc"), "attach", str(pid), "--stall", "0", "--format", "json"], whole_tree)
    process = json.loads(output)["processes"][0]
    if not all(any(frame["kind"] == "native" for frame in thread["frames"]) for thread in process["threads"]):
        raise SystemExit(f"hangdoc's capture is incomplete: {process['gaps']}")
    return cost._replace(frozen=process["frozen"])


def by_pystack(pid: int) -> Cost:
    cost, output = measure([str(TOOLS / "pystack"), "remote", "--native-all", str(pid)])
    if b"(C)" not in output:
        raise SystemExit("pystack printed no native frames")
    return cost


def by_gdb(pid: int) -> Cost:
    cost, output = measure(["gdb", "-nx", "-batch", "-p", str(pid), "-ex", "thread apply all bt"])
    if b"\n#1 " not in output:
        raise SystemExit("gdb printed no frames")
    return cost


def median(costs: list[Cost]) -> Cost:
    frozen = [cost.frozen for cost in costs if cost.frozen is not None]
    seconds, peak = statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs)
    return Cost(
        seconds,
        peak,
        statistics.median(frozen) if frozen else None,
        statistics.median(cost.cpu_seconds for cost in costs),
    )


def compare(target: str, runs: int = 5, with_gdb: bool = True) -> Comparison:
    with blocked(TARGETS[target]) as pid:
        peak = by_hangdoc(pid, whole_tree=True).peak_bytes
        # In turns, so that a change in the machine's load falls on both.
        ours, theirs = zip(*((by_hangdoc(pid), by_pystack(pid)) for _ in range(runs)), strict=True)
        return Comparison(
            len(procfs.numbers(f"/proc/{pid}/task")),
            median(list(ours))._replace(peak_bytes=peak),
            median(list(theirs)),
            by_gdb(pid) if with_gdb and shutil.which("gdb") else None,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--no-gdb", action="store_true")
    options = parser.parse_args()
    print("| Process | Tool | Wall | hangdoc's time over it | Job frozen | Peak memory |\n|---|---|---|---|---|---|")
    for target in TARGETS:
        found = compare(target, options.runs, not options.no_gdb)
        for tool, cost in (("hangdoc", found.hangdoc), ("pystack", found.pystack), ("gdb -p", found.gdb)):
            if cost:
                frozen = "not measured" if cost.frozen is None else f"{cost.frozen * 1000:.0f} ms"
                print(
                    f"| {target}, {found.threads:,} threads | {tool} | {cost.seconds:.2f} s"
                    f" | {found.hangdoc.seconds / cost.seconds:.2f} | {frozen} | {cost.peak_bytes / MIB:,.0f} MiB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
