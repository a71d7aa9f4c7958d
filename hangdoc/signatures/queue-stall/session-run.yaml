format: 1
id: session-run
family: queue-stall
priority: 30
certainty: suspected
summary: >-
  {waiter} waits for a TensorFlow 1 graph while no op is running and no other Python thread exists. That is how a
  queue with no runners looks, and a reader, a Barrier or a gradient accumulator that is not fed.
remedy: >-
  Call tf.train.start_queue_runners(sess) before the first run, or read the input with tf.data.
  SyncReplicasOptimizer's runner needs its make_session_run_hook. operation_timeout_in_ms turns this wait into an error.
links:
  - https://github.com/tensorflow/tensorflow/issues/7945
  - https://github.com/tensorflow/tensorflow/issues/7034
  - https://github.com/tensorflow/tensorflow/issues/6624
threads:
  - {name: waiter, main: true, wait: [futex], frames: '/client/session\.py:_do_run$'}
  - {name: pool, background: true}
none:
  - {main: false, background: false, frames: '\.py:|::(Compute|GetNext)\('}
  - {wait: [running]}
blame: [waiter]
example:
  threads:
    - frames: ['tensorflow/python/client/session.py:_do_run', './train.py:14:main']
    - frames: ['lib.so!Eigen::ThreadPoolTempl<E>::WaitForWork(int)']
