format: 1
id: group-too-large
family: collective-stall
priority: 63
certainty: suspected
summary: >-
  {waiter} waits in a collective, in a process that is connected to no other. The group's other members could only be its
  own devices, and they have not joined.
remedy: >-
  Set the group's size to the number of devices that make the call, and make it on all of them at once, from one
  tf.function or from a thread each.
links:
  - https://github.com/tensorflow/tensorflow/issues/59125
threads:
  - {name: waiter, role: collective, only_rank: true, frames: '/tensorflow(_core)?/|tensorflow::'}
  - {name: caller, optional: true, main: true, users_code: true}
blame: [waiter, caller]
example:
  threads:
    - frames: ['tensorflow/python/ops/collective_ops.py:all_gather_v2', './train.py:9:gather']
