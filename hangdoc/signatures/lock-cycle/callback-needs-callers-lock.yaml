format: 1
id: callback-needs-callers-lock
family: lock-cycle
priority: 73
fault: true
summary: >-
  {caller} holds a lock of {library}'s while it waits for another thread. That thread runs {callback}, which calls
  {library} again and needs the same lock.
remedy: >-
  Do not call {library} from code that it runs, such as a callback. Do that work before or after the outer call, or on a
  second connection or object. A newer {library} may allow it.
threads:
  - {name: caller, awaited: true, in_library: true, wait: [futex, join, lock]}
  - {name: callback, reenters: true, wait: [lock, rlock, mutex, rwlock], held_by: caller}
blame: [callback, caller]
example:
  threads:
    - {wait: futex, frames: ['store/db.py:query', './job.py:14:main']}
    - {wait: mutex, holder: 0, frames: ['store/db.py:query', './job.py:9:lookup', 'store/pool.py:work']}
