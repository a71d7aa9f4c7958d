format: 1
id: dataset-function
family: loader-stall
priority: 59
symptom: true
summary: Training waits for a tf.data batch, and the Python code that makes it is stuck, in {source}.
remedy: >-
  Find what that line waits for. Iterate over the generator in plain Python to see the problem without TensorFlow.
threads:
  - {name: trainer, frames: 'Iterator\w*::GetNext|IteratorGetNext|/iterator_ops\.py:(__next__|_next_internal)$'}
  - {name: source, users_code: true, frames: '/script_ops\.py:|PyFuncOp', wait: [lock, rlock, mutex, join, semaphore, child, read, write, poll, file-lock, disk, open]}
blame: [source, trainer]
example:
  threads:
    - frames: ['tensorflow/python/data/ops/iterator_ops.py:__next__', './train.py:17:main']
    - {wait: lock, frames: ['queue.py:get', './train.py:9:samples', 'tensorflow/python/ops/script_ops.py:__call__']}
