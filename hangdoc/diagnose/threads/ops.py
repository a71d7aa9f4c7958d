"""Read in a thread's frames which of TensorFlow's ops it runs, and whether its pool has another thread free."""

import re

from hangdoc.diagnose.threads.job import Job, Node

KERNEL = re.compile(
    r"![^\n]*?\btensorflow::(?:\w+::|\(anonymous namespace\)::)*(\w+)Op(?:<.*>)?::(?:Do)?Compute(?:Async)?\("
)
EAGER_CALL = re.compile(r"/tensorflow\w*/python/ops/gen_\w+\.py:(\w+?)(?:_eager_fallback)?$")
POOLS_LOOP = "::WorkerLoop("


def op_of(node: Node) -> str:
    """Return the name of the innermost op that a thread is in, or "" if it is in none, or in the user's code there."""
    for label in node.stack.labels[: len(node.stack.inside)]:
        if kernel := KERNEL.search(label):
            return kernel[1]
        if call := EAGER_CALL.search(label):
            return call[1].title().replace("_", "")
    return ""


def is_last_worker(job: Job, node: Node) -> bool:
    """Return whether it is a worker of an Eigen pool in which no thread is idle. A pool's threads share their name."""
    if not any(POOLS_LOOP in label for label in node.stack.labels):
        return False
    pool = (each for each in job.living[node.pid] if each.thread.name == node.thread.name and not each.is_main)
    return not any(each.listed for each in pool)
