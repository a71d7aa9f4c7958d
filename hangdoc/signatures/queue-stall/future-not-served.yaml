format: 1
id: future-not-served
family: queue-stall
priority: 32
symptom: true
certainty: suspected
summary: >-
  {waiter} waits for a future, and no pool is running a task. The future was cancelled before it began, or whatever
  should complete it has dropped it.
remedy: >-
  Leave cancelled futures out of wait() and as_completed(), which never hear of those that shutdown(cancel_futures=True)
  drops. Complete a future of your own on every path, with set_exception on errors.
library_remedy: Check that {library}'s client or worker was started and has not been closed, and pass a timeout.
links:
  - https://github.com/python/cpython/issues/87893
threads:
  - {name: waiter, live: true, awaited: true, background: false, wait: [lock], calls: '/concurrent/futures/_base\.py:'}
none:
  - {role: task, background: false}
  - {role: event-loop}
same_process: false
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'concurrent/futures/_base.py:as_completed', './train.py:9:main']}
