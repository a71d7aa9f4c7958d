format: 1
id: inherited-lock
family: fork-unsafe
priority: 73
fault: true
summary: >-
  This process was forked while another thread held a lock. {child} waits for it, and the thread that would release it
  was not copied. {event}
remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or fork before any thread is started; or make the lock anew
  in the child with os.register_at_fork.
library_remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or fork before {library} is first used.
links:
  - https://github.com/python/cpython/issues/91776
  - https://github.com/python/cpython/issues/100228
threads:
  - {name: child, main: true, forked: true, alone: true, wait: [lock, rlock, mutex, rwlock, futex], not_frames: '(^|/)threading\.py:wait$|/concurrent/futures/'}
history: {kind: fork, optional: true}
blame: [child, event]
example:
  forked: true
  threads:
    - {wait: child, peer: 1, frames: ['./train.py:20:main']}
    - {process: 1, wait: lock, frames: ['./train.py:12:child']}
