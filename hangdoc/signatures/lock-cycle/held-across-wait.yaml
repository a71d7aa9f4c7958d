format: 1
id: held-across-wait
family: lock-cycle
priority: 71
summary: >-
  {holder} holds {needer.lock} while it waits for other threads, and {needer} needs that lock to go on.
remedy: Release the lock before waiting for a batch, a result or a queue.
library_remedy: >-
  Finish or close the call, transaction or iterator that holds the lock before you wait for other threads, or give them
  their own {library} object.
threads:
  - {name: holder, awaited: true, wait: [lock, futex, semaphore, poll, read, sleep]}
  - {name: needer, held_by: holder, awaited: false, wait: [lock, rlock, mutex, rwlock]}
blame: [needer, holder]
example:
  threads:
    - frames: ['libtensorflow_cc.so.2!tensorflow::data::IteratorResource::GetNext()', './train.py:14:main']
    - {wait: lock, holder: 0, frames: ['./train.py:8:samples']}
