"""Time `hangdoc report --list` on many incidents, in each format.

Each is a copy of one real incident, with a time, a command, a host and a job id of its own, and one of 20 fingerprints.
The older kind lacks the fields that the first release did not save.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

HANGDOC = Path(sys.executable).with_name("hangdoc")
DEMO = Path(__file__).parents[1] / "examples/oom_hang.py"
TURNS = 5


def real_incident(folder: Path) -> Path:
    command = [HANGDOC, "run", "--stall", "3", "--out", folder, "--", sys.executable, DEMO]
    subprocess.run(command, capture_output=True, check=False)
    return next(folder.iterdir())


def fill(folder: Path, model: Path, count: int, older: bool) -> None:
    report = json.loads((model / "report.json").read_text())
    root = report["processes"][0]
    for number in range(count):
        taken = datetime(2026, 1, 1) + timedelta(minutes=number)
        report |= {"taken": f"{taken.isoformat()}+00:00", "fingerprint": f"hd{number % 20:010x}"}
        root["command"] = ["python", "train.py", "--seed", str(number), f"--out=/scratch/sweep/run-{number}"]
        root["host"] = f"node{number % 200:03}"
        report["environment"] |= {"hosts": [root["host"]], "job_id": str(4_000_000 + number)}
        if older:
            report.pop("outcome", None)
            del report["environment"]["job_id"]
        (path := folder / f"{taken:%Y%m%d-%H%M%S}-{number}-hung").mkdir()
        (path / "report.json").write_text(json.dumps(report, indent=1))


def time_list(folder: Path, format: str, count: int) -> str:
    turns = []
    for _ in range(TURNS):
        began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [HANGDOC, "report", "--list", "--out", ".", "--format", format]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        turns.append((time.perf_counter() - began, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))
        if printed.count("train.py") != count:
            sys.exit(f"The {format} list does not have all {count} incidents.")
    seconds, cpu = map(statistics.median, zip(*turns, strict=True))
    return f"{seconds:.2f} s ({cpu:.2f} s of CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--incident", type=Path, help="the folder to copy (default: that of examples/oom_hang.py)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        model = options.incident or real_incident(Path(work, "model"))
        print(
            f"{options.count:,} incidents of {(model / 'report.json').stat().st_size >> 10} KiB; medians of {TURNS}.\n"
        )
        print("| Saved by | text | json | html |\n|---|---|---|---|")
        for name, older in (("this release", False), ("an older release", True)):
            (folder := Path(work, name)).mkdir()
            fill(folder, model, options.count, older)
            times = (time_list(folder, format, options.count) for format in ("text", "json", "html"))
            print(f"| {name} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
