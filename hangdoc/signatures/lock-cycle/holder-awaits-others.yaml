format: 1
id: holder-awaits-others
family: lock-cycle
priority: 49
symptom: true
summary: >-
  {needer} waits for {needer.lock}, which {holder} holds while it waits for another thread.
remedy: Release the lock before waiting for a batch, a result or a queue.
library_remedy: >-
  The lock is {library}'s own. Do not wait for other threads in code that {library} runs, nor with one of its calls,
  transactions or iterators open.
threads:
  - {name: holder, awaited: true, wait: [lock, semaphore], has_holder: false}
  - {name: needer, awaited: true, held_by: holder, wait: [lock, rlock, mutex, rwlock]}
blame: [needer, holder]
example:
  threads:
    - {wait: lock, holder: 1, frames: ['./train.py:8:save']}
    - {wait: lock, frames: ['threading.py:wait', 'queue.py:get', './train.py:14:flush']}
