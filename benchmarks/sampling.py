"""What sampling stacks costs, as a share of a core: while a real Keras job is well, and once it is slow.

python benchmarks/sampling.py [--stall 60] [--seconds 120]

The samples are taken by hangdoc's own plan. The time of the waits between them counts too.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from hangdoc.capture.observer import Observer
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.modes.attach import tree_of
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.schedule import pulse_period
from hangdoc.watch.settings import Settings

TRAINING = Path(__file__).parents[1] / "tests/programs/slow/training.py"


def share_of_a_core(examiner: Examiner, seconds: float) -> float:
    spent, began = 0.0, time.monotonic()
    while time.monotonic() < began + seconds:
        examiner.pulse()
        next_pulse, before = time.monotonic() + pulse_period(examiner.settings.stall), time.process_time()
        examiner.sample_rarely()
        while (gap := examiner.next_sample_in()) < next_pulse - time.monotonic():
            time.sleep(gap)
            examiner.sample_densely()
        spent += time.process_time() - before
        time.sleep(max(0, next_pulse - time.monotonic()))
    return spent / (time.monotonic() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stall", type=float, default=60)
    parser.add_argument("--seconds", type=float, default=120)
    options = parser.parse_args()
    command = [sys.executable, TRAINING, "keras", "loader"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as job,
    ):
        try:
            while not Path(folder, "steps").exists():
                if job.poll() is not None:
                    sys.exit("The job has ended, so nothing was measured.")
                time.sleep(0.5)
            with closing(Observer(tree_of(job.pid))) as observer:
                examiner = Examiner(observer, Settings(stall=options.stall), Catalogue())
                examiner.look()
                pace = examiner.tracker.processes[job.pid].pace
                share_of_a_core(examiner, options.stall + 10)
                print("| The job | Share of a core | Samples in its profile |\n|---|---|---|")
                for state in ("Well", "Slow"):
                    share, profile = share_of_a_core(examiner, options.seconds), pace.profile()
                    if not profile or (pace.slower_since is None) == (state == "Slow"):
                        sys.exit(f"The job was not seen to be {state.lower()}, so nothing was measured.")
                    print(f"| {state} | {share:.3%} | {profile.samples} |", flush=True)
                    Path(folder, "slow").touch()
        finally:
            job.kill()


if __name__ == "__main__":
    main()
