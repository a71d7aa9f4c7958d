"""A dequeue has a starved queue runner. A timer asks the coordinator to stop, which closes the queue."""

import threading

import stage
import tensorflow as tf

train = tf.compat.v1.train

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    names, examples = tf.queue.FIFOQueue(1, [tf.string]), tf.queue.FIFOQueue(1, [tf.string])
    train.add_queue_runner(train.QueueRunner(examples, [examples.enqueue(names.dequeue())]))
    example, close_names = examples.dequeue(), names.close()
    coordinator = train.Coordinator()
    runners = train.start_queue_runners(session, coordinator)
    threading.Timer(stage.QUIET_SECONDS, coordinator.request_stop).start()
    try:
        stage.quiet()
        session.run(example)
    except tf.errors.OutOfRangeError:
        session.run(close_names)
    coordinator.join(runners)
