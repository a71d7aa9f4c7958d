format: 1
id: lock-owner-gone
family: dead-worker
priority: 80
fault: true
certainty: proved
summary: >-
  {waiter} waits for a lock whose holder ended without releasing it.
remedy: Take the lock with `with`, or release it in a `finally` block.
library_remedy: >-
  Have each thread finish or close what it has begun in {library} before it ends, with `with` so that errors do too.
  Otherwise upgrade {library}.
threads:
  - {name: waiter, holder_gone: true}
history: {kind: thread-exception, optional: true}
blame: [waiter, event]
example:
  threads:
    - {wait: rlock, holder_gone: true, frames: ['./train.py:11:main']}
