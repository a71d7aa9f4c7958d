format: 1
id: tensorflow-gathers
family: queue-stall
priority: 54
symptom: true
summary: >-
  {waiter} waits in TensorFlow's op {waiter.op}, for values that other threads or workers have not supplied.
remedy: >-
  Supply as many as it asks for: every component of each key for a Barrier, `num_required` gradients of the present step
  for an accumulator, and an open queue of file names for a reader.
threads:
  - {name: waiter, awaited: true, frames: '/gen_(data_flow|io)_ops\.py:(barrier_take_many|\w*accumulator_take_gradient|reader_read\w*)$'}
blame: [waiter]
example:
  threads:
    - frames: ['tensorflow/python/ops/gen_data_flow_ops.py:barrier_take_many', './train.py:14:main']
