# Captured with tqdm 4.70.
library: tqdm
packages: [tqdm]
ways_round:
  dead-worker: tqdm.set_lock(threading.RLock()), before the first bar, keeps its lock within one process.

bystanders:
  - id: tqdm-monitor
    idle: waits to refresh slow bars
    wakes: its library
    at: '/tqdm/_monitor\.py:run$'
    wait: [lock]
    example: {frames: [threading.py:wait, threading.py:wait, tqdm/_monitor.py:run], wait: lock, timed: true}
    counter_example: {frames: [tqdm/_monitor.py:run], wait: running}
