"""What hangdoc costs a job, each figure beside its peer or baseline from the same run. About 20 minutes.

python benchmarks/cost.py [ROW ...] [--idle SECONDS]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import capture
from usage import MIB, cpu_seconds, resident_bytes

from hangdoc.capture.process_tree import is_ours
from hangdoc.linux import procfs

RUN = [str(capture.TOOLS / "hangdoc"), "run", "--"]
WARM_UP, HEALTHY_SECONDS, FIT_PAIRS = 70, 120, 8
CAPTURE_TARGETS = {"TensorFlow": "0.3 of pystack's, frozen 0 ms", "Python": "0.25 of pystack's"}
HEALTHY = """
import tensorflow as tf
tf.config.threading.set_intra_op_parallelism_threads(62)
tf.config.threading.set_inter_op_parallelism_threads(62)
step = tf.function(lambda x: tf.tanh(x @ x) + tf.sin(x @ x))
x = step(tf.ones((256, 256)))
print("ready", flush=True)
while True:
    step(x).numpy()
"""
IDLE = HEALTHY.partition("while")[0] + "input()"
FIT = """
import time, keras, numpy as np
model = keras.Sequential([keras.Input((256,)), keras.layers.Dense(256, "relu"), keras.layers.Dense(1)])
model.compile("adam", "mse")
data = np.random.rand(64_000, 256).astype("float32"), np.random.rand(64_000)
model.fit(*data, batch_size=32)
began = time.perf_counter()
model.fit(*data, batch_size=32, epochs=3)
print("\\n", 6000 / (time.perf_counter() - began))
"""
Row = tuple[str, str, str, str]


def captures(_: argparse.Namespace) -> Iterator[Row]:
    for target in capture.TARGETS:
        found = capture.compare(target, with_gdb=False)
        ours, theirs = found.hangdoc, found.pystack
        yield (
            f"Cold capture, {target}, {found.threads:,} threads",
            f"{ours.seconds:.2f} s ({ours.seconds / theirs.seconds:.2f} of pystack's), "
            f"frozen {(ours.frozen or 0) * 1e3:.0f} ms",
            f"pystack: {theirs.seconds:.2f} s",
            CAPTURE_TARGETS[target],
        )


def scaling(_: argparse.Namespace) -> Iterator[Row]:
    times = []
    for threads in ("1000", "10000"):
        with capture.blocked(["-c", capture.CROWD, threads]) as pid:
            times.append(capture.median([capture.by_hangdoc(pid) for _ in range(3)]).cpu_seconds)
    few, many = times
    yield (
        "CPU time of a capture of 10,000 threads, over that for 1,000",
        f"{many / few:.1f}",
        f"{many:.1f} s and {few:.2f} s",
        "10",
    )


@contextmanager
def watched(source: str) -> Iterator[tuple[int, list[int]]]:
    """The job's PID and hangdoc's, once its start is over."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        supervisor = subprocess.Popen([*RUN, sys.executable, "-c", source], cwd=folder, **pipes)  # type: ignore[call-overload]
        try:
            supervisor.stdout.readline()
            time.sleep(WARM_UP)
            children = [stat for pid in procfs.children(supervisor.pid) if (stat := procfs.stat(pid))]
            [job] = [stat.pid for stat in children if not is_ours(stat)]
            yield job, [supervisor.pid, *(stat.pid for stat in children if is_ours(stat))]
        finally:
            supervisor.terminate()
            supervisor.wait()


def share_of_a_core(groups: list[list[int]], seconds: float) -> list[float]:
    before = [sum(map(cpu_seconds, pids)) for pids in groups]
    time.sleep(seconds)
    return [(sum(map(cpu_seconds, pids)) - start) / seconds for pids, start in zip(groups, before, strict=True)]


def healthy(_: argparse.Namespace) -> Iterator[Row]:
    with watched(HEALTHY) as (job, ours):
        share, jobs_share = share_of_a_core([ours, [job]], HEALTHY_SECONDS)
        resident, proportional = (sum(resident_bytes(pid, field) for pid in ours) for field in ("Rss", "Pss"))
        yield (
            f"Watching a healthy job of {len(procfs.numbers(f'/proc/{job}/task'))} threads for {HEALTHY_SECONDS} s",
            f"{share:.2%} of a core, {resident / MIB:.1f} MiB ({proportional / MIB:.1f} MiB with shared pages divided)",
            f"the job: {jobs_share:.0%}, {resident_bytes(job) / MIB:.0f} MiB",
            "0.1%, 40 MiB",
        )


def idle(options: argparse.Namespace) -> Iterator[Row]:
    with watched(IDLE) as (job, ours):
        share, jobs_share = share_of_a_core([ours, [job]], options.idle)
        # Any stop would have woken the main thread, which has been waiting for input since before the warm-up.
        now = float(procfs.fields("/proc/thread-self/sched")["se.exec_start"])
        still_for = (now - float(procfs.fields(f"/proc/{job}/sched")["se.exec_start"])) / 1000
        stopped = "never stopped" if still_for > options.idle + WARM_UP - 5 else "STOPPED"
        yield (
            f"Watching an idle job for {options.idle} s",
            f"{share:.2%} of a core, {stopped}",
            f"the job: {jobs_share:.2%}",
            "0.5%",
        )


def seconds_of(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - began


def start(_: argparse.Namespace) -> Iterator[Row]:
    empty = [sys.executable, "-c", ""]
    pairs = [(seconds_of([*RUN, *empty]), seconds_of(empty)) for _ in range(30)]
    ours, bare = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    yield 'Time added to `python -c ""`', f"{ours - bare:.0f} ms", f"alone: {bare:.0f} ms", "79 ms"


def relay(_: argparse.Namespace) -> Iterator[Row]:
    length = 2_000_000_000
    writer = f"sh -c 'yes Epoch 12: loss 0.1234, accuracy 0.9876 | head -c {length}'"
    ours, bare = (length / 1e6 / seconds_of(["sh", "-c", f"{run} {writer} | wc -c"]) for run in (" ".join(RUN), ""))
    yield "Output through the relay", f"{ours:,.0f} MB/s", f"a plain pipe: {bare:,.0f} MB/s", "200 MB/s"


def size(_: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        install = [str(capture.TOOLS / "uv"), "pip", "install", "-q", "--compile-bytecode", "--python", sys.executable]
        subprocess.run([*install, "--target", folder, str(Path(__file__).parents[1])], check=True)
        total = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    yield "Installed, with its dependencies and bytecode", f"{total / 1e6:.0f} MB", "", "80 MB"


def fit(_: argparse.Namespace) -> Iterator[Row]:
    """Side by side, so that a change in the machine's speed falls on both. hangdoc shares its job's core."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise SystemExit("The `fit` row needs two cores.")

    def rate(prefix: list[str], core: int) -> float:
        command = ["taskset", "-c", str(core), *prefix, sys.executable, "-c", FIT]
        return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])

    with ThreadPoolExecutor(2) as pool:
        pairs = [tuple(pool.map(rate, (RUN, []), cores[::order])) for order in (1, -1) * (FIT_PAIRS // 2)]
    ours, bare = (statistics.mean(rates) for rates in zip(*pairs, strict=True))
    changes = [watched / alone - 1 for watched, alone in pairs]
    yield (
        f"Steps a second of Keras `fit` (mean ± deviation of {FIT_PAIRS} pairs)",
        f"{ours:,.0f}, or {statistics.mean(changes):+.1%} ± {statistics.stdev(changes):.1%}",
        f"alone: {bare:,.0f}",
        "within the noise",
    )


ROWS: dict[str, Callable[[argparse.Namespace], Iterator[Row]]] = {
    row.__name__: row for row in (captures, scaling, healthy, idle, start, relay, size, fit)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--idle", type=int, default=600, metavar="SECONDS")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row is called {unknown.pop()}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed hangdoc has its bytecode.
    print("| What | hangdoc | Beside it | Target |\n|---|---|---|---|")
    for name in options.rows or ROWS:
        for row in ROWS[name](options):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
