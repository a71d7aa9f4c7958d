format: 1
id: finaliser-reenters
family: lock-cycle
priority: 83
fault: true
summary: The garbage collector ran {finaliser} inside code that holds a lock, and the finaliser needs that lock.
remedy: Do no locking or logging in __del__ or a weakref callback; queue.SimpleQueue.put is safe there.
library_remedy: >-
  Close the object yourself, with `with`, so that it is not left to the garbage collector; or upgrade {library}.
links:
  - https://github.com/Delgan/loguru/issues/712
  - https://github.com/getsentry/sentry-python/issues/803
threads:
  - {name: finaliser, wait: [lock], at: ':__del__$', calls: '/queue\.py:\w+( > __enter__)?$|/threading\.py:__enter__$'}
blame: [finaliser]
example:
  threads:
    - {wait: lock, frames: ['threading.py:__enter__', 'queue.py:put', './pool.py:9:__del__', 'queue.py:get', './pool.py:20:main']}
