"""Compares the native frames that hangdoc finds without a stop with those that it finds with one, on hung programs.

    python benchmarks/frames.py [--python PATH] [--settle SECONDS] [PROGRAM ...]

A PROGRAM is a Python file, or a quoted command. The default is the hangs of tests/programs/trials. Each runs in
namespaces of its own, which needs `unshare`. Only threads that did not move between the two captures are compared.
It exits with 1 unless 99% of them have the same frames and none has an invented one.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hangdoc.capture.native.stacks import native_stacks
from hangdoc.linux import arch, procfs, tasks
from hangdoc.model.snapshot import Frame

TRIALS = Path(__file__).parents[1] / "tests/programs/trials"
ISOLATED = ["unshare", "-rnpf", "--mount-proc", "--kill-child", "sh", "-c", 'ip link set lo up; "$@"; exit', "sh"]
TARGET = 0.99
FUNCTION = 1024
"""Bytes within which two addresses without a name are taken to be of one function."""
IDLE_SHARE, LONGEST_START = 0.02, 60


def family(root: int) -> list[int]:
    """Return the job's processes, without `unshare` and its shell."""
    return [stat.pid for stat in procfs.tree([root])[2:] if not stat.ended]


def wait_until_quiet(root: int, seconds: float) -> None:
    deadline, before = time.monotonic() + LONGEST_START, 0
    while time.monotonic() < deadline:
        time.sleep(seconds)
        used = sum(tasks.process_cpu(pid) or 0 for pid in family(root))
        is_running = any(task.state == "R" for pid in family(root) for task in tasks.read_tasks(pid, {}).values())
        if used - before < IDLE_SHARE * seconds * 1e9 and not is_running:
            return
        before = used


def kind_of(ours: tuple[Frame, ...], theirs: tuple[Frame, ...]) -> str:
    """On Arm a stop sets the innermost frame back by an instruction, and the next may have its function's address."""

    def is_same(depth: int, frame: Frame, other: Frame) -> bool:
        if depth > 1 or arch.HOST is not arch.AARCH64:
            return frame == other
        is_near = 0 <= ((other.offset or 0) - (frame.offset or 0)) * (1 if depth else -1) <= (FUNCTION if depth else 4)
        return (frame.file, frame.function) == (other.file, other.function) and is_near

    remaining = iter(theirs)
    if not all(any(is_same(depth, frame, other) for other in remaining) for depth, frame in enumerate(ours)):
        return "invented"
    return "same" if len(ours) == len(theirs) else "fewer"


def compare(pid: int) -> Iterator[tuple[str, str]]:
    """Yield the outcome for each blocked thread, with both stacks."""
    before = {tid: task for tid, task in tasks.read_tasks(pid, {}).items() if task.syscall}
    without = native_stacks(pid).stacks
    still = {tid for tid, task in before.items() if tasks.counters(pid, tid) == task.counters}
    again, stopped = native_stacks(pid).stacks, native_stacks(pid, stop=before).stacks
    for tid in before:
        ours, theirs = without.get(tid), stopped.get(tid)
        has_moved = tid not in still and ours != again.get(tid)
        if not theirs or has_moved or (ours and ours.sp != theirs.sp):
            yield "moved", ""
        else:
            both = (ours.frames if ours else (), theirs.frames)
            yield kind_of(*both), "\n".join(" < ".join(map(described, each)) for each in both)


def described(frame: Frame) -> str:
    return f"{frame.function.partition('(')[0][-30:]}+{frame.offset or 0:x}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM")
    parser.add_argument("--python", default=sys.executable, help="the interpreter for Python files")
    parser.add_argument("--settle", type=float, default=2, metavar="SECONDS", help="how long a job must be idle")
    options, total = parser.parse_args(), Counter[str]()
    for program in options.programs or sorted(map(str, TRIALS.glob("hang_*.py"))):
        is_file = program.endswith(".py") and Path(program).exists()
        command = [options.python, str(Path(program).absolute())] if is_file else shlex.split(program)
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with (
            tempfile.TemporaryDirectory() as folder,
            subprocess.Popen([*ISOLATED, *command], cwd=folder, **quiet) as job,
        ):
            try:
                wait_until_quiet(job.pid, options.settle)
                outcomes = [outcome for pid in family(job.pid) for outcome in compare(pid)]
            finally:
                job.kill()
        counts = Counter(kind for kind, _ in outcomes)
        total += counts
        print(f"{Path(program).name}: {dict(counts) or 'it did not hang'}", flush=True)
        for kind, stacks in dict.fromkeys(outcomes):
            if kind in ("fewer", "invented"):
                print(f"{kind}:\n{stacks}")
    compared = total.total() - total["moved"]
    print(f"Of {compared:,} threads, {total['same']:,} the same, {total['fewer']} with fewer frames,", end=" ")
    print(f"{total['invented']} with an invented one. {total['moved']} more moved.")
    return 0 if total["same"] >= TARGET * compared > 0 and not total["invented"] else 1


if __name__ == "__main__":
    sys.exit(main())
