format: 1
id: finaliser-waits
family: teardown
priority: 78
fault: true
summary: A finaliser, {finaliser}, waits for a thread that does not end.
remedy: >-
  Do not wait in __del__ or a destructor. Stop and join the thread in a close() method, or a `with` block, while it
  can still run.
library_remedy: >-
  Close {library}'s object yourself, with `with` or its close method, before the program ends; or upgrade {library}.
threads:
  - {name: finaliser, awaited: true, frames: ':__del__$', wait: [join, lock, futex, rlock, mutex]}
  - {name: other, optional: true, main: false, users_code: true, awaited: true}
blame: [finaliser, other]
example:
  threads:
    - {wait: join, holder: 1, frames: ['threading.py:join', './train.py:12:__del__']}
    - {wait: lock, frames: ['queue.py:put', './train.py:7:fill']}
