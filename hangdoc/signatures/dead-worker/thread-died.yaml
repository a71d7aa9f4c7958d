format: 1
id: thread-died
family: dead-worker
priority: 69
fault: true
summary: >-
  {event}, and {waiter} still waits for it.
remedy: >-
  Mend that error. Have the thread close its queue, or pass the exception on, in a `finally` block, so that the waiter
  fails too.
threads:
  - {name: waiter, main: true, awaited: true}
history: {kind: thread-exception}
blame: [event, waiter]
example:
  history: thread-exception
  threads:
    - {wait: lock, frames: ['queue.py:get', './train.py:11:main']}
