"""Run real programs under `hangdoc run --stall 3`, idle and then busy. Exit with 0 if all do their work unharmed."""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.generator.__main__ import program
from tests.real_programs import trial
from tests.real_programs.table import PROGRAMS
from tests.support.jobs import HANGDOC, ROOT
from tests.support.pythons import CACHE


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.real_programs", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"the programs to run (default: all): {', '.join(PROGRAMS)}")
    add("--hangdoc", type=program, default=HANGDOC, metavar="PATH", help="the hangdoc to try")
    add("--bare", action="store_true", help="run without hangdoc, to check that the programs are healthy")
    add("--jobs", type=int, default=8, metavar="N", help="how many run at once (default: 8)")
    add("--seconds", type=float, default=30, help="how long each is idle, and then busy (default: 30)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"there is no program called {', '.join(unknown)}; --help lists them")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not 0 <= options.seconds <= 30:
        parser.error("--seconds must be from 0 to 30, as some programs have work for no longer")
    return options


def run_all(names, at_once, settings, folder):
    """Print each outcome as it comes, and return them all."""
    waiting, running, outcomes = list(names), {}, []
    try:
        while waiting or running:
            if waiting and len(running) < at_once:
                name = waiting.pop(0)
                running[name] = trial.start(name, settings, folder / name)
            for name in [name for name, started in running.items() if started.poll() is not None]:
                outcomes.append(trial.finish(running.pop(name)))
                print(f"{name:20} {outcomes[-1]}", flush=True)
            time.sleep(0.2)
    except KeyboardInterrupt:
        print(f"Interrupted after {len(outcomes)} of {len(names)} programs.")
    finally:
        for started in running.values():
            started.end()
    return outcomes


def main():
    options = parse()
    if subprocess.run([ROOT / "scripts/other-environments", CACHE, *trial.ENVIRONMENTS]).returncode:
        sys.exit(f"The programs could not be installed in {CACHE}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    names = list(dict.fromkeys(options.names or PROGRAMS))
    settings = trial.Settings(None if options.bare else options.hangdoc, options.seconds)
    folder = Path(tempfile.mkdtemp(prefix="real-programs-"))
    print(f"Each program's output and reports stay in {folder}.", flush=True)
    outcomes = run_all(names, options.jobs, settings, folder)
    ended, passed = sum(outcome.ended for outcome in outcomes), sum(outcome.passed for outcome in outcomes)
    print(f"Of {len(names)} programs, {ended} were ended, and {passed} did all their work and were never called hung.")
    print("PASSED" if passed == len(names) else "FAILED")
    return 0 if passed == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
