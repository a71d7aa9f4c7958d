format: 1
id: queue-reentered
family: lock-cycle
priority: 51
certainty: suspected
summary: >-
  {waiter} waits for a Queue's own lock, which is only ever held for an instant. A signal handler or a finaliser may have
  interrupted a call of the same queue.
remedy: Use queue.SimpleQueue, whose put() is safe in a signal handler and in a finaliser.
links:
  - https://docs.python.org/3/library/queue.html#queue.SimpleQueue.put
threads:
  - {name: waiter, awaited: true, wait: [lock], timed: false, calls: '(^|/)queue\.py:\w+( > \w+)? > __enter__$'}
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:__enter__', 'queue.py:put', './job.py:5:on_signal', 'queue.py:get', './job.py:9:main']}
