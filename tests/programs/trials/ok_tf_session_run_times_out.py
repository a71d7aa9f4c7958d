"""A session dequeues from a queue that has no producer, but the run's options hold a timeout, which ends the epoch."""

import stage
import tensorflow as tf

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    example = tf.queue.FIFOQueue(1, [tf.float32]).dequeue()
    options = tf.compat.v1.RunOptions(timeout_in_ms=int(stage.QUIET_SECONDS * 1000))
    try:
        stage.quiet()
        session.run(example, options=options)
    except tf.errors.DeadlineExceededError:
        print("The queue is drained.")
