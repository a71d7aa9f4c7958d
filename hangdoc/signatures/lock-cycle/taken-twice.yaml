format: 1
id: taken-twice
family: lock-cycle
priority: 89
fault: true
certainty: proved
summary: A thread waits for a lock that it already holds.
remedy: >-
  Use threading.RLock, or release the lock before the call that takes it again. If a signal handler or __del__ is in
  the stack, do no locking there; queue.SimpleQueue is safe.
library_remedy: >-
  The lock is {library}'s own. Finish or close the earlier call, transaction or iterator before this one, or use a
  second connection or object, and do not call {library} from a signal handler or __del__. A newer {library} may allow
  it.
links:
  - https://github.com/Delgan/loguru/issues/712
ring: {has: [lock, mutex, rwlock], size: 1}
blame: [ring]
example:
  threads:
    - {wait: lock, holder: 0, frames: ['./train.py:8:save', './train.py:14:train']}
