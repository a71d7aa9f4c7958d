format: 1
id: critical-section
family: lock-cycle
priority: 54
certainty: suspected
summary: '{waiter} waits to enter a tf.CriticalSection that another call of execute() has not left.'
remedy: Do not call execute() from a function that the same section runs, nor wait for another thread inside one.
threads:
  - {name: waiter, awaited: true, frames: '/gen_resource_variable_ops\.py:mutex_lock$'}
blame: [waiter]
example:
  threads:
    - frames: ['tensorflow/python/ops/gen_resource_variable_ops.py:mutex_lock', './train.py:14:main']
