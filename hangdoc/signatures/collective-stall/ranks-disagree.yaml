format: 1
id: ranks-disagree
family: collective-stall
priority: 62
fault: true
summary: A collective is waiting for ranks that have not joined it.
remedy: >-
  Make every rank run the same collectives in the same order, with the same number of steps. Do not swallow an error,
  save or evaluate on one rank alone. The rank that differs is the one to look at.
links:
  - https://github.com/pytorch/pytorch/issues/33148
  - https://github.com/horovod/horovod/issues/2564
threads:
  - {name: waiter, role: collective}
  - {name: others, optional: true, main: true, users_code: true, not_frames: '/multiprocessing/popen_\w+\.py:(poll|wait)$|/spawn\.py:join$'}
none:
  - {role: rendezvous}
same_process: false
blame: [waiter, others]
example:
  threads:
    - frames: ['torch/distributed/distributed_c10d.py:all_reduce', './train.py:17:worker']
