format: 1
id: callback-reenters
family: lock-cycle
priority: 90
fault: true
certainty: proved
summary: >-
  {library} has called {callback} while it holds a lock, and that calls {library} again, which needs the same lock.
remedy: >-
  Do not call {library} from code that it runs, such as a callback, a traced function or a signal handler. Do that work
  before or after the outer call, or on a second connection or object. A newer {library} may allow it.
ring: {has: [lock, mutex, rwlock], size: 1}
threads:
  - {name: callback, reenters: true, wait: [lock, mutex, rwlock], held_by: callback}
blame: [callback]
example:
  threads:
    - {wait: mutex, holder: 0, frames: ['store/db.py:query', './job.py:9:lookup', 'store/db.py:query', './job.py:14:main']}
