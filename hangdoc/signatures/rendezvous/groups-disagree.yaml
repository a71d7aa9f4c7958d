format: 1
id: groups-disagree
family: rendezvous
priority: 64
certainty: suspected
summary: >-
  {waiter} makes a new process group, and its other members have not come to the same one. Ranks tell groups apart by the
  order in which they make them.
remedy: >-
  Make every group on every rank, members or not, with the same arguments and in the same order, and without
  use_local_synchronization.
links:
  - https://github.com/pytorch/pytorch/issues/173608
threads:
  - {name: waiter, role: rendezvous, frames: '/distributed_c10d\.py:new_group$'}
blame: [waiter]
example:
  threads:
    - {wait: sleep, frames: ['torch/distributed/distributed_c10d.py:new_group', './train.py:9:worker']}
