"""A SIGKILL that is not the OOM killer's. The real ones are in tests/machine."""

import signal
import sys

from tests.support.watching import run_to_end


def test_killed_job_has_no_report(jobs):
    job, reports = run_to_end(jobs, "--", sys.executable, "-c", "import os; os.kill(os.getpid(), 9)")
    assert (job.returncode, job.output, reports) == (-signal.SIGKILL, "", [])


def test_report_of_a_hang_says_that_its_killed_worker_had_memory(jobs):
    source = """
        import multiprocessing, os
        def die():
            os.kill(os.getpid(), 9)
        multiprocessing.get_context("fork").Pool(1).apply(die)
    """
    job, reports = run_to_end(jobs, "--stall", 1, "--kill-after", 1, "--", sys.executable, jobs.script(source))
    assert ([kill["for_memory"] for kill in reports[-1]["kills"]], reports[-1]["oom"]) == (["no"], [])
    assert "died of SIGKILL, but not for lack of memory" in job.output


def test_retired_and_terminated_workers_leave_no_death_in_the_report(jobs):
    source = """
        import multiprocessing, signal
        context = multiprocessing.get_context("fork")
        with context.Pool(1, maxtasksperchild=1) as pool:
            pool.map(abs, range(3), 1)
        worker = context.Process(target=signal.pause)
        worker.start()
        worker.kill()
        worker.join()
        bytearray(1 << 50)
    """
    _, (report,) = run_to_end(jobs, "--", sys.executable, jobs.script(source))
    assert ("death" not in [event["kind"] for event in report["history"]], report["kills"]) == (True, [])
