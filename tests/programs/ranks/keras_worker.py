"""One worker of a MultiWorkerMirroredStrategy job. The argument says what worker 1 does at the third step."""

import json
import os
import sys
import threading

import tensorflow as tf
from faults import evaluate, skip_batch

FAULT = sys.argv[1]
RANK = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
strategy = tf.distribute.MultiWorkerMirroredStrategy()


@tf.function
def step():
    return strategy.run(lambda: tf.distribute.get_replica_context().all_reduce("SUM", tf.constant(RANK + 1.0)))


def train():
    total = 0.0
    for number in range(3):
        if RANK == 1 and number == 2:
            if FAULT == "oom and hang":
                threading.Thread(target=skip_batch).start()
            {"slow": evaluate, "skip": skip_batch}.get(FAULT, lambda: None)()
            if FAULT.startswith("oom"):
                tf.ones((1 << 24, 1 << 24))
        total += float(step())
    print("total", total, flush=True)
    if FAULT == "until told":
        stop = tf.function(lambda flag: strategy.reduce("SUM", strategy.run(lambda: flag), None))
        while not stop(tf.constant(float(os.path.exists("done")))):
            assert float(step()) == 3.0
        print("all sums were right", flush=True)


train()
