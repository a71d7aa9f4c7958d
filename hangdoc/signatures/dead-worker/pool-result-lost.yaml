format: 1
id: pool-result-lost
family: dead-worker
priority: 79
fault: true
summary: >-
  {event}, and {waiter} awaits its result. multiprocessing.Pool replaces a dead worker but never runs its task again.
remedy: >-
  Find why it died; SIGKILL usually means that memory ran out. concurrent.futures.ProcessPoolExecutor raises
  BrokenProcessPool instead of waiting.
links:
  - https://github.com/python/cpython/pull/10441
  - https://github.com/python/cpython/issues/96062
threads:
  - {name: waiter, at: '/multiprocessing/pool\.py:(wait|get|next|join)$'}
none:
  - {users_code: true, main: true, at: '^(?!.*/multiprocessing/).*\.py:', frames: '/multiprocessing/pool\.py:worker$'}
same_process: false
history: {kind: death, any_age: true}
blame: [waiter]
example:
  history: death
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'multiprocessing/pool.py:wait', 'multiprocessing/pool.py:map', './train.py:11:main']}
