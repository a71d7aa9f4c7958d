format: 1
id: tensorflow-queue
family: queue-stall
priority: 58
symptom: true
summary: >-
  {waiter} waits on a TensorFlow queue whose other side has stopped or never started.
remedy: >-
  Close the queue when its producer ends, also on errors. In TensorFlow 1, call tf.train.start_queue_runners first;
  operation_timeout_in_ms turns this wait into an error.
links:
  - https://github.com/tensorflow/tensorflow/issues/7945
  - https://github.com/tensorflow/tensorflow/issues/7034
threads:
  - {name: waiter, frames: '/(gen_)?data_flow_ops\.py:(queue_)?(de|en)queue|QueueBase::|FIFOQueue::Try(De|En)queue'}
blame: [waiter]
example:
  threads:
    - frames: ['tensorflow/python/ops/data_flow_ops.py:dequeue', './train.py:14:main']
