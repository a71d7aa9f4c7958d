format: 1
id: error-swallowed
family: dead-worker
priority: 68
summary: >-
  {event}, and {waiter} waits for what that task should have done. A pool only keeps such an error in the task's future.
remedy: >-
  Mend that error. Ask each future for its result, or give it a callback that reports its error, and have the task tell
  those that wait for it in a `finally` block.
library_remedy: >-
  Remove the cause of that error. {library} hangs on it where it should raise, which a newer version may mend.
links:
  - https://docs.python.org/3/library/concurrent.futures.html#future-objects
threads:
  - {name: waiter, awaited: true, background: false}
history: {kind: swallowed-error}
blame: [event, waiter]
example:
  history: swallowed-error
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'queue.py:get', './train.py:11:main']}
