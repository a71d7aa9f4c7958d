"""Run generated jobs under hangdoc.

Exit with 0 if no healthy job suffers, every hung one is reported, and 98% of those with a fault are ended.
"""

import argparse
import os
import shlex
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tests.generator import paced, recipes, slowdowns, trials
from tests.generator.tally import Tally


def program(name):
    """Jobs run in folders of their own, so they need an absolute path."""
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return os.path.abspath(found)


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.generator", description=__doc__)
    add = parser.add_argument
    add("--healthy", type=int, default=0, metavar="N", help="how many healthy jobs to run")
    add("--hung", type=int, default=0, metavar="M", help="how many hung twins to run, which have no fault")
    add("--faulty", type=int, default=0, metavar="F", help="how many jobs to run that hang on a planted fault")
    add("--slowed", type=int, metavar="S", help="how many paced jobs to run that slow down; --healthy gives twins")
    add("--first-seed", type=int, default=0, metavar="S", help="where the seeds of each kind begin")
    add("--jobs", type=int, default=4, metavar="J", help="how many run at once")
    add("--stall", type=float, default=1, metavar="SECONDS", help="hangdoc's --stall (default: 1)")
    add("--quiet", type=float, metavar="SECONDS", help="how long a healthy job waits (default: 3 stalls and 2 s)")
    add("--patience", type=float, metavar="SECONDS", help="when a hang is given up (default: 10 stalls and 60 s)")
    add("--python", type=program, default=sys.executable, metavar="PATH", help="the jobs' interpreter")
    add("--hangdoc", type=program, default=trials.HANGDOC, metavar="PATH", help="the hangdoc to try")
    add("--bare", action="store_true", help="run without hangdoc, to check that the truth is as claimed")
    add("--paced", action="store_true", help="jobs that have a pace, under --kill-after auto")
    add("--keep", type=Path, metavar="DIR", help="where to keep the program, output and reports of each failure")
    add(
        "--only",
        metavar="WHAT",
        help="run only the jobs with an ingredient (wait=event) or in a row of the tally (ring)",
    )
    add("--show", action="store_true", help="print the programs, and run nothing")
    options = parser.parse_args()
    options.slowdowns, options.slowed = options.slowed is not None, options.slowed or 0
    options.paced |= options.slowdowns
    if max(options.healthy, options.hung, options.faulty, options.slowed) <= 0:
        parser.error("there is nothing to run: give --healthy, --hung, --faulty or --slowed")
    if options.slowdowns and (options.hung or options.faulty):
        parser.error("jobs that slow down do not hang: leave out --hung and --faulty")
    if options.paced and options.faulty:
        parser.error("paced jobs have no planted faults: give --hung in place of --faulty")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def show(recipe, settings):
    command = shlex.join(trials.command(recipe, settings))
    print(f"# PYTHONPATH={shlex.quote(str(trials.LIBRARIES))} {command}".replace("\n", "\n# "))
    if settings.programs.has_partner(recipe):
        print(f"# Beside it, unwatched: {settings.python} job.py outside")
    print(settings.programs.source(recipe, settings.quiet_seconds(recipe)))


def plan(options):
    """Return the recipes to run. Those that hang come first, as they may take longest."""
    draw = slowdowns.draw if options.slowdowns else paced.draw if options.paced else recipes.draw
    drawn = [
        draw(options.first_seed + offset, truth)
        for truth in ("faulty", "hung", "slowed", "healthy")
        for offset in range(getattr(options, truth))
    ]
    return [recipe for recipe in drawn if not options.only or has(recipe, options.only)]


def has(recipe, wanted):
    return wanted in recipe.groups or wanted in map(str, recipe.ingredients)


def run_all(planned, at_once, settings):
    outcomes = []
    with ThreadPoolExecutor(at_once) as pool:
        try:
            for finished in as_completed([pool.submit(trials.run, each, settings) for each in planned]):
                outcomes.append(finished.result())
                if outcomes[-1].failure:
                    print(outcomes[-1], flush=True)
        except KeyboardInterrupt:
            print(f"Interrupted after {len(outcomes)} of {len(planned)} jobs.")
        finally:
            settings.interrupted.set()
            pool.shutdown(cancel_futures=True)
    return outcomes


def main():
    options = parse()
    shared = ("stall", "quiet", "patience", "python", "hangdoc", "bare", "paced", "slowdowns", "keep")
    settings = trials.Settings(**{name: getattr(options, name) for name in shared})
    if not (planned := plan(options)):
        sys.exit(f"None of these seeds has {options.only}.")
    if options.show:
        for recipe in planned:
            show(recipe, settings)
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    outcomes = run_all(planned, options.jobs, settings)
    tally = Tally(outcomes)
    times = os.times()
    print(f"CPU time for each job     {(times.children_user + times.children_system) / max(len(outcomes), 1):.2f} s")
    print(tally)
    passed = tally.passed and len(outcomes) == len(planned)
    print("PASSED" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
