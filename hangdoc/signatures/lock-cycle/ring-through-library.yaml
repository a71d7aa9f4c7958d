format: 1
id: ring-through-library
family: lock-cycle
priority: 89
certainty: proved
summary: >-
  {caller} holds {callback.lock} and calls {library}, which needs {caller.lock}. Another thread holds that while {library}
  runs {callback}, which needs the first lock.
remedy: >-
  Call {library} only after you have released your lock, or do not take your lock in code that {library} runs.
ring: {has: [lock, rlock, mutex, rwlock], size: 2}
threads:
  - {name: caller, wait: [lock, rlock, mutex, rwlock], users_lock: false, has_holder: true}
  - {name: callback, wait: [lock, rlock], users_lock: true, held_by: caller}
blame: [caller, callback]
example:
  threads:
    - {wait: rlock, holder: 1, frames: ['logging/__init__.py:acquire', './job.py:14:update']}
    - {wait: lock, holder: 0, frames: ['./job.py:8:__str__', 'logging/__init__.py:format']}
