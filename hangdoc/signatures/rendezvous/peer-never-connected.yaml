format: 1
id: peer-never-connected
family: rendezvous
priority: 64
summary: >-
  {waiter} waits in a collective, and has no connection to any other task of its cluster. Those tasks were never started,
  cannot be reached, or have ended.
remedy: >-
  Start every task that TF_CONFIG lists, the chief included, at the address that is given for it; or take it out of the
  list.
links:
  - https://github.com/tensorflow/tensorflow/issues/22407
threads:
  - {name: waiter, role: collective, peerless: true, frames: '/tensorflow(_core)?/|tensorflow::'}
  - {name: caller, optional: true, main: true, users_code: true}
blame: [waiter, caller]
example:
  world_size: 2
  threads:
    - frames: ['tensorflow/python/ops/collective_ops.py:broadcast_recv', './train.py:9:train']
