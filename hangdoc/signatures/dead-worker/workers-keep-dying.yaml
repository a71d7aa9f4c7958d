format: 1
id: workers-keep-dying
family: dead-worker
priority: 82
fault: true
summary: >-
  Workers die as fast as they start, while {waiter} waits. {event}.
remedy: >-
  Mend that error, which is usually in the pool's initializer or in an import. multiprocessing.Pool replaces its workers
  for ever; concurrent.futures.ProcessPoolExecutor raises BrokenProcessPool instead.
links:
  - https://github.com/python/cpython/issues/87472
threads:
  - {name: waiter, role: loses-workers}
history: {kind: death}
blame: [event, waiter]
example:
  history: death
  loses_workers: true
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'multiprocessing/pool.py:wait', './train.py:11:main']}
