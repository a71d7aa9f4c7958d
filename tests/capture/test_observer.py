"""What the hook tells reaches the job's history, whenever it comes."""

import subprocess
import sys

from hangdoc.capture.observer import Observer
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.modes import launch
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.settings import Settings

FORKS_WHEN_TOLD = """
import os, sys, threading
print("ready", flush=True)
input()
if not os.fork():
    try:
        sys.exit(3)
    finally:
        print("leaving", flush=True)
        threading.Event().wait()
os.wait()
"""


def test_the_record_of_a_process_that_is_born_during_a_look_is_kept(jobs):
    with_hook = launch.open_hook_pipe()
    with open(with_hook[0], "rb") as reader, open(with_hook[1], "wb") as writer:
        variables = launch.environment(writer.fileno())
        job = jobs.start(sys.executable, "-c", FORKS_WHEN_TOLD, stdin=subprocess.PIPE, env=variables).says("ready")

        class ForksOnceListed(ProcessTree):
            def processes(self, whole=False):
                found = super().processes(whole)
                if not job.stdin.closed:
                    job.stdin.write(b"\n")
                    job.stdin.close()
                    job.says("leaving")
                return found

        observer = Observer(ForksOnceListed(job.identity), hook_pipe=reader.fileno())
        examiner = Examiner(observer, Settings("run", stall=60), Catalogue())
        assert examiner.look() and len(examiner.tracker.processes) == 1
        assert examiner.look() and len(examiner.tracker.processes) == 2

    assert [(event.kind, event.status) for event in examiner.tracker.history.events()] == [("exit", 3)]
