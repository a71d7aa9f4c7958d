import os
import signal
import sys
from contextlib import suppress

import pytest
from jupyter_client.manager import start_new_kernel

import hangdoc
from hangdoc.linux import procfs
from tests.support.jobs import PATIENCE, until
from tests.support.watching import outcomes, reports, run_to_end, whole_text

DEADLOCK = "import threading\nlock = threading.Lock()\nwith lock, lock: pass"


@pytest.fixture(autouse=True)
def watchers(tmp_path):
    """Those that this test's jobs started. Each must end with its job."""

    def living():
        stats = filter(None, map(procfs.stat, procfs.numbers("/proc")))
        named = (stat.pid for stat in stats if stat.name == "hangdoc-watcher" and not stat.ended)
        return [pid for pid in named if str(tmp_path / "hangdoc-reports") in procfs.command(pid)]

    yield living
    try:
        until(lambda: not living(), "the watcher to end")
    finally:
        for pid in living():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def test_import_loads_nothing_else(jobs):
    job = jobs.python("import sys\nbefore = set(sys.modules)\nimport hangdoc\nprint(set(sys.modules) - before)")
    job.wait(PATIENCE)
    assert job.output == "{'hangdoc'}\n"


@pytest.mark.usefixtures("with_tensorflow")
def test_kernel_survives_an_oversized_cell(tmp_path):
    kernel, client = start_new_kernel(cwd=tmp_path)

    def cell(code):
        shown = []
        reply = client.execute_interactive(code, timeout=PATIENCE, output_hook=lambda m: shown.append(m["content"]))
        return reply["content"], "".join(content.get("text", "") for content in shown)

    try:
        setup = "import hangdoc, tensorflow as tf\nhangdoc.guard(memory_limit='3G')\nimages = tf.ones([1, 512, 512, 3])"
        assert cell(setup)[0]["status"] == "ok"
        reply, shown = cell("tf.image.resize(images, [30000, 30000])")
        assert reply["ename"] == "ResourceExhaustedError"
        assert "by ResizeBilinear is larger than the process's limit of 3.0 GiB" in shown
        assert "float32[1, 512, 512, 3]  images" in shown
        assert cell("print(int(tf.reduce_sum(images)))")[1] == "786432\n"
        assert "hangdoc" not in cell("1 / 0")[1]
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_script_is_explained_once_and_reported(jobs, watchers):
    job = jobs.python(
        "import hangdoc\nhangdoc.guard('auto')\nhangdoc.guard()\nkept = bytes(9 << 20)\nbytearray(1 << 50)"
    )
    assert job.wait(PATIENCE) == 1
    until(lambda: not watchers())
    (report,) = reports(jobs)
    assert (report["verdict"], report["oom"][0]["listing"]["largest"][0][4]) == ("exited", "kept")
    assert job.output.count("Alive in process") == 1
    assert job.output.index("MemoryError") < job.output.index("Alive in process")


def test_job_that_got_past_a_failure_has_no_report_and_no_child(jobs, watchers):
    job = jobs.python("""
        import hangdoc, os, traceback
        hangdoc.guard()
        for attempt in (lambda: bytearray(1 << 50), os.wait):
            try:
                attempt()
            except (MemoryError, ChildProcessError):
                traceback.print_exc()
    """)
    assert job.wait(PATIENCE) == 0
    until(lambda: not watchers())
    assert "ChildProcessError" in job.output
    assert reports(jobs) == []


def test_hang_is_reported_and_by_default_left_alone(jobs):
    source = f"import hangdoc, signal\nsignal.signal(signal.SIGTERM, print)\nhangdoc.guard(stall=1)\n{DEADLOCK}"
    job = jobs.python(source).says("Report: ")
    assert reports(jobs)[0]["verdict"] in ("hung", "deadlocked")
    job.send_signal(signal.SIGINT)
    assert job.wait(PATIENCE) == -signal.SIGINT
    assert "Ended" not in job.output
    until(lambda: outcomes(jobs)[0][-1] in ("exited", "went on"), "the job's end in the incident")


def test_hang_is_ended_on_request(jobs):
    job = jobs.python(f"import hangdoc\nhangdoc.guard(stall=1, kill=True)\n{DEADLOCK}")
    assert job.wait(PATIENCE) == -signal.SIGTERM
    assert len(reports(jobs)) == 1


def test_under_run_it_only_sets_the_limit(jobs):
    script = jobs.script("import hangdoc\nhangdoc.guard('200M')\nbytearray(300 << 20)")
    job, (report,) = run_to_end(jobs, "--", sys.executable, script)
    assert report["oom"][0]["limit_bytes"] == 200 << 20
    # The watcher's report has the listing, and the guard prints none of its own.
    assert (whole_text(jobs).count("Alive in process"), job.output.count("Alive in process")) == (1, 0)


@pytest.mark.parametrize("options", [{"memory_limit": "lots"}, {"memory_limit": "16M"}, {"stall": 0}, {"stall": "x"}])
def test_bad_arguments_start_nothing(options, tmp_path, watchers):
    with pytest.raises(ValueError, match=r"not a|must be"):
        hangdoc.guard(**options, out=tmp_path / "hangdoc-reports")
    assert watchers() == []
