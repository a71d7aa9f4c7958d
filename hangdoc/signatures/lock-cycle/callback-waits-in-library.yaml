# The lock may be held by the outer call on another thread, or be of a kind that does not record its owner.
format: 1
id: callback-waits-in-library
family: lock-cycle
priority: 45
fault: true
certainty: suspected
summary: >-
  {library} has called {callback}, and that calls {library} again and waits there, perhaps for a lock that the outer call
  holds, or for work that only this thread can do.
remedy: >-
  Do not call {library} from code that it runs, such as a callback, a traced function or a signal handler. Do that work
  before or after the outer call, or on a second connection or object. A newer {library} may allow it.
threads:
  - name: callback
    reenters: true
    wait: [lock, rlock, mutex, rwlock, futex, semaphore]
    not_frames: '(^|/)queues?\.py:(get|put)$'
none:
  - {role: collective}
  - {role: awaits-result, reenters: true}
  # A framework calls a model's code all the time, and waits there for its devices and pools.
  - {role: framework, reenters: true, wait: [futex]}
blame: [callback]
example:
  threads:
    - {wait: futex, frames: ['store/db.py:query', './job.py:9:lookup', 'store/db.py:query', './job.py:14:main']}
