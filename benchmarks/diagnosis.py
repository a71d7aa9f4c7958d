"""How diagnosis grows with threads, and merging with ranks. The snapshots are generated.

python benchmarks/diagnosis.py [--ranks 1024 10240]
"""

import argparse
import gc
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from capture import MIB, TOOLS, measure

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.matching.example import frame
from hangdoc.model.diagnosis import Diagnosis, Incident
from hangdoc.model.snapshot import Process, Snapshot, Thread, Wait
from hangdoc.report import document

WAIT = [f"libc.so.6!{name}" for name in ("syscall", "pthread_cond_wait")]
START = [f"libc.so.6!{name}" for name in ("start_thread", "clone3")]
PARKED = [
    *WAIT,
    *(f"libtensorflow.so!Eigen::ThreadPoolTempl<Env>::{name}(int)" for name in ("WaitForWork", "WorkerLoop")),
    *START,
]
LIVE = {"live": True, "observed": 300, "since_last_look": 1}


def thread(tid: int, labels: list[str], wait: Wait) -> Thread:
    return Thread(tid, tuple(map(frame, labels)), wait=wait)


def python_stack(function: str, line: int) -> list[str]:
    callers = [f"keras/src/layer_{depth}.py:{depth}:call" for depth in range(12)]
    return [*WAIT, f"./train.py:{line}:{function}", *callers, "threading.py:_bootstrap", *START]


def threads(count: int, shape: str) -> Snapshot:
    """No two threads of a `ring` or a `crowd` share a stack, so nothing is folded."""
    if shape == "ranks":
        shell = Process(1, (thread(1, WAIT, Wait("child")),), name="sh")
        return Snapshot((shell, *(rank(number, count // 100, 100, ppid=1) for number in range(count // 100))), **LIVE)
    waits = [Wait("lock", holder=1 + (n + 1) % count) if shape == "ring" else Wait("lock") for n in range(count)]
    members = tuple(thread(1 + n, python_stack(f"task_{n}", n), wait) for n, wait in enumerate(waits))
    return Snapshot((Process(1, members, python="3.12"),), **LIVE)


def rank(number: int, size: int, count: int, ppid: int = 0) -> Process:
    pid = 1000 + 200 * (number % 8 if not ppid else number)
    top = ["./train.py:88:save"] if number == 3 else ["torch/distributed/distributed_c10d.py:all_reduce"]
    main = thread(pid, [*WAIT, *top, *python_stack("step", 40)[2:]], Wait("futex"))
    parked = (thread(pid + n, PARKED, Wait("futex")) for n in range(1, count))
    return Process(pid, (main, *parked), ppid, "python", python="3.12", rank=number, world_size=size)


def time_diagnosis(shape: str, catalogue: Catalogue) -> str:
    """Medians of turns of equal work, ten small snapshots and then a large one, so that noise falls on both alike."""
    small, large = [threads(1000, shape) for _ in range(10)], [threads(10_000, shape)]

    def seconds_each(snapshots: list[Snapshot]) -> float:
        gc.collect()
        began = time.perf_counter()
        for snapshot in snapshots:
            diagnose(snapshot, catalogue)
        return (time.perf_counter() - began) / len(snapshots)

    turns = [(seconds_each(small), seconds_each(large)) for _ in range(7)]
    few, many = map(statistics.median, zip(*turns, strict=True))
    return f"| {shape} | {diagnose(large[0], catalogue).verdict} | {few:.3f} s | {many:.3f} s | {many / few:.1f} |"


def time_merge(size: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(size):
            snapshot = Snapshot((rank(number, size, 64),), **LIVE)
            Path(folder, str(number)).mkdir()
            Path(folder, str(number), "report.json").write_bytes(
                document.to_json(Incident(snapshot, Diagnosis("stalled")))
            )
        cost, output = measure(
            [str(TOOLS / "hangdoc"), "analyze", *(f"{folder}/{n}" for n in range(size)), "--format", "json"]
        )
    if "rank 3 is in `save`" not in json.loads(output)["ranks"]:
        sys.exit("The merged report does not name the odd rank.")
    return f"| {size:,} | {cost.seconds:.1f} s | {cost.peak_bytes / MIB:,.0f} MiB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, nargs="*", default=[1024, 10_240])
    options, catalogue = parser.parse_args(), Catalogue()
    print("| Shape | Verdict | 1,000 threads | 10,000 threads | Ratio |\n|---|---|---|---|---|")
    for shape in ("ring", "crowd", "ranks"):
        print(time_diagnosis(shape, catalogue), flush=True)
    print("\n| Saved ranks of 64 threads | `hangdoc analyze` | Peak memory |\n|---|---|---|")
    for size in options.ranks:
        print(time_merge(size), flush=True)


if __name__ == "__main__":
    main()
