import resource
import sys

import pytest

from tests.support.watching import run_to_end

GIB = 1 << 30
SHOW = "import resource; print(resource.getrlimit(resource.RLIMIT_DATA)[0])"
IMAGES = "images=tf.ones([1, 2, 2, 3]), size=[30000, 30000]"
GRADIENTS = IMAGES.replace("images", "grads")
OVERSIZED = {
    "ResizeBilinear": f"tf.raw_ops.ResizeBilinear({IMAGES})",
    "ResizeBicubic": f"tf.raw_ops.ResizeBicubic({IMAGES})",
    "ResizeArea": f"tf.raw_ops.ResizeArea({IMAGES})",
    "ResizeNearestNeighbor": f"tf.raw_ops.ResizeNearestNeighbor({IMAGES})",
    "ResizeNearestNeighborGrad": f"tf.raw_ops.ResizeNearestNeighborGrad({GRADIENTS})",
    "OneHot": "ctc_ops._state_to_olabel(tf.ones([2, 2], tf.int32), 125091515651, tf.ones([2, 2, 6]))",
}
IMPORTS = "import tensorflow as tf\nfrom tensorflow.python.ops import ctc_ops\n"


@pytest.mark.heavy
@pytest.mark.parametrize("op", OVERSIZED)
def test_each_is_too_large_for_the_limit(jobs, op):
    _, (report,) = run_to_end(jobs, "--memory-limit", "3G", "--", sys.executable, jobs.script(IMPORTS + OVERSIZED[op]))
    assert f"by {op} is larger than the process's limit of 3.0 GiB" in report["findings"][0]["summary"]


def test_listing_is_made_though_small_objects_have_used_all(jobs):
    source = "big = bytes(20 << 20)\nkept = None\nwhile True: kept = [kept, bytes(1000)]"
    job, (report,) = run_to_end(jobs, "--memory-limit", "100M", "--", sys.executable, jobs.script(source))
    (event,) = report["oom"]
    assert (job.returncode, event["limit_bytes"], event["listing"]["largest"][0][4]) == (1, 100 << 20, "big")


def test_limit_reaches_the_jobs_children_and_not_hangdoc(jobs):
    script = f'"$0" -c "{SHOW}"; grep "data size" /proc/$PPID/limits; true'
    job, _ = run_to_end(jobs, "--no-hook", "--memory-limit", "1G", "--", "sh", "-c", script, sys.executable)
    assert job.output.split()[0] == str(GIB)
    assert job.output.count(str(GIB)) == 1


def test_lower_hard_limit_stands(jobs):
    def lower():
        resource.setrlimit(resource.RLIMIT_DATA, (GIB, GIB))

    job, _ = run_to_end(jobs, "--memory-limit", "4G", "--", sys.executable, "-c", SHOW, preexec_fn=lower)
    assert int(job.output) == GIB


def test_auto_is_within_the_machines_memory(jobs):
    import psutil

    job, _ = run_to_end(jobs, "--memory-limit", "auto", "--", sys.executable, "-c", SHOW)
    assert 0 < int(job.output) < psutil.virtual_memory().total


@pytest.mark.parametrize(("size", "complaint"), [("lots", "nor `auto`"), ("8", "with its unit"), ("", "not a size")])
def test_bad_size(jobs, size, complaint):
    job, _ = run_to_end(jobs, "--memory-limit", size, "--", "true")
    assert job.returncode == 125
    assert complaint in job.output
