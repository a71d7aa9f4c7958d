"""Run the GPU cases on the real cards of this machine, in each framework that this interpreter has."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tests.gpu import cases
from tests.gpu.table import BATCHES

LONGEST_CASE, TIME_TO_FREE = 120, 10
LEFT_OVER_MIB = 100


def used_mib():
    """The memory in use on each card, by a tool other than hangdoc."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    try:
        return [int(line) for line in subprocess.check_output(query, text=True, timeout=TIME_TO_FREE).split()]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def memory_faults(before):
    deadline = time.monotonic() + TIME_TO_FREE
    while (left := sum(used_mib()) - sum(before)) > LEFT_OVER_MIB and time.monotonic() < deadline:
        time.sleep(0.5)
    return [f"{left} MiB of GPU memory were not freed"] * (left > LEFT_OVER_MIB)


def arguments():
    parser = argparse.ArgumentParser(prog="scripts/test --gpu", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="GLOB", help="the cases or batches to run")
    parser.add_argument("--hangdoc", required=True, help="the hangdoc command")
    parser.add_argument("--out", type=Path, default=Path("hangdoc-reports", time.strftime("gpu-%Y%m%d-%H%M%S")))
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many cases run at once")
    parser.add_argument("--minutes", type=float, default=10, help="the time allowed for all (default: 10)")
    return parser.parse_args()


def runnable(batch, patterns):
    """Yield the cases of a batch that were asked for, and say which of them this interpreter cannot run."""
    for case in BATCHES[batch]:
        if any(fnmatch(name, pattern) for name in (case.name, batch) for pattern in patterns):
            if missing := [package for package in case.needs if not find_spec(package)]:
                print(f"skip  {case.name:36} it needs {' and '.join(missing)}")
            else:
                yield case


def run(options, deadline, case):
    """Run a case, print how it went, and return the first word of that."""
    (folder := options.out.absolute() / case.name).mkdir(parents=True)
    seconds = min(LONGEST_CASE, deadline - time.monotonic())
    if seconds > 0:
        faults = cases.faults([options.hangdoc], sys.executable, case, folder, seconds)
    else:
        faults = ["the time was over before it could run; allow more with --minutes"]
    outcome = "FAIL" if faults else "ok"
    if faults and case.limit:
        outcome, faults = "known", [*faults, case.limit]
    print(f"{outcome:5} {case.name:36} {'; '.join(faults)}", flush=True)
    return outcome


def main():
    options, outcomes = arguments(), []
    deadline = time.monotonic() + 60 * options.minutes - 3 * TIME_TO_FREE
    for batch in BATCHES:
        before = used_mib()
        with ThreadPoolExecutor(options.jobs) as pool:
            outcomes += pool.map(partial(run, options, deadline), list(runnable(batch, options.patterns)))
        for fault in memory_faults(before):
            print(f"FAIL  after the batch `{batch}`, {fault}", flush=True)
            outcomes.append("FAIL")
    if not outcomes:
        sys.exit("No case was run. Name an interpreter with PyTorch, JAX or TensorFlow in PYTHON, and check the GLOB.")
    passed, failed, known = map(outcomes.count, ("ok", "FAIL", "known"))
    print(f"{passed} passed, {failed} failed, {known} met a known limit. The recordings are under {options.out}.")
    sys.exit(bool(failed))


main()
