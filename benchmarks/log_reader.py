"""Times the log reader on a large training log, and measures its peak memory.

    python benchmarks/log_reader.py [--megabytes 1000]

Each log is written to a temporary file, with a real allocator dump at its end, and read by a process of its own.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

FAILURE = Path(__file__).parents[1] / "tests/fixtures/logs/tf222_fragmented.log"


def keras_line(step: int, loss: float) -> str:
    if step % 200 == 0:
        return f"\nEpoch {step // 200}/900\nI0000 00:00:1798186812.{step:06}  6559 saver.py:71] Saved checkpoint\n"
    bar = "\x1b[32m━━━━━━━━━━\x1b[0m\x1b[37m━━━━━━━━━━\x1b[0m"
    return f"\r\x1b[1m{step % 200}/200\x1b[0m {bar} \x1b[1m9s\x1b[0m 45ms/step - loss: {loss:.4f}"


def logger_line(step: int, loss: float) -> str:
    clock = f"2026-03-01 10:{step // 600 % 60:02}:{step // 10 % 60:02},{step % 10}00"
    return f"{clock} INFO train.py:88] step {step}: loss = {loss:.5f}, learning rate = 0.0003, 812.4 examples/sec\n"


def memory_line(step: int, loss: float) -> str:
    """The worst ordinary case: every line holds words that failures hold too."""
    return (
        f"[rank{step % 8}]: Iter [{step}/90000] time: 0.412, memory: 10843, max allocated: 11.2 GB, loss: {loss:.4f}\n"
    )


def write_log(path: Path, line: Callable[[int, float], str], size: int) -> None:
    chance = random.Random(0)
    block = "".join(line(step, chance.random()) for step in range(30_000)).encode()
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(block)
        file.write(b"\n" + FAILURE.read_bytes())


def read(path: Path) -> None:
    from hangdoc.modes import analyze

    started, cpu_started = time.perf_counter(), time.process_time()
    causes = [event.cause for event in analyze.read([str(path)])[0].oom]
    wall, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    if causes != ["fragmented"]:
        sys.exit(f"misread: {causes}")
    # ru_maxrss would include the parent's memory from before exec.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    megabytes = path.stat().st_size / 1e6
    print(f"{megabytes:6.0f} MB {megabytes / wall:5.0f} MB/s ({megabytes / cpu:.0f} by CPU time) {peak:4.0f} MiB peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        read(options.read)
        return
    kinds = {"Keras progress bars": keras_line, "logger lines": logger_line, "memory on every line": memory_line}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.log")
        for name, line in kinds.items():
            write_log(path, line, options.megabytes * 1_000_000)
            print(f"{name:22}", end="", flush=True)
            subprocess.run([sys.executable, __file__, "--read", path], check=True)


if __name__ == "__main__":
    main()
