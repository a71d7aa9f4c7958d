format: 1
id: task-done-missing
family: queue-stall
priority: 42
symptom: true
summary: >-
  {waiter} waits in Queue.join() for items that are never marked as done.
remedy: Call task_done() once for every get(), in a `finally` block.
links:
  - https://docs.python.org/3/library/queue.html#queue.Queue.join
threads:
  - {name: waiter, awaited: true, calls: '(^|/)(queue|multiprocessing/queues)\.py:join\b'}
  - {name: consumer, optional: true, calls: '(^|/)(queue|multiprocessing/queues)\.py:get\b'}
same_process: false
blame: [consumer, waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'queue.py:join', './train.py:14:main']}
