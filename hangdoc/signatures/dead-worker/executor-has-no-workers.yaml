format: 1
id: executor-has-no-workers
family: dead-worker
priority: 59
certainty: suspected
summary: >-
  {waiter} waits for a result, and its ProcessPoolExecutor has no worker left. None was started in the place of those
  that have ended.
remedy: >-
  Leave out max_tasks_per_child, with which some versions of Python fail to replace a worker; or use multiprocessing.Pool
  with maxtasksperchild.
links:
  - https://github.com/python/cpython/issues/115634
threads:
  - {name: waiter, live: true, awaited: true, background: false, calls: '/concurrent/futures/_base\.py:'}
  - {name: manager, at: '/concurrent/futures/process\.py:wait_result_broken_or_wakeup$'}
none:
  - {role: worker, main: true}
same_process: false
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'concurrent/futures/_base.py:result', './train.py:9:main']}
    - {wait: poll, channel: pipe, peer: 0, frames: ['concurrent/futures/process.py:wait_result_broken_or_wakeup']}
