format: 1
id: lock-left-taken
family: dead-worker
priority: 72
fault: true
summary: >-
  {event}, and {waiter} waits for a lock or a semaphore that it shared with that process. One that a process has taken
  stays taken when it is killed.
remedy: >-
  Let workers end by themselves, by telling them to stop, and do not kill one that may hold the lock. After a kill, make a
  new lock.
library_remedy: >-
  Let workers that use {library} end by themselves, by telling them to stop; or start them with
  multiprocessing.get_context("spawn") and pass them none of its objects, so that they share no lock with this process.
threads:
  - {name: waiter, awaited: true, wait: [semaphore], not_frames: '/synchronize\.py:wait$|/queues\.py:(put|join)$'}
none:
  - {wait: [semaphore], frames: '/pool\.py:worker$', awaited: false}
history: {kind: [death, termination], any_age: true}
blame: [waiter]
example:
  history: termination
  threads:
    - {wait: semaphore, frames: ['multiprocessing/synchronize.py:__enter__', './job.py:9:report']}
