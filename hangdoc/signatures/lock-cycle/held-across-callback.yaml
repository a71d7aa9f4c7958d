format: 1
id: held-across-callback
family: lock-cycle
priority: 47
certainty: suspected
summary: >-
  {library} has called {callback}, which waits for another thread. {needer} waits inside {library}, perhaps for a lock that
  it holds during that call.
remedy: >-
  In code that {library} runs, do the work on the same thread, or keep the other thread away from {library}. The garbage
  collector uses it too, so close its objects yourself.
threads:
  - name: needer
    in_library: true
    users_code: true
    wait: [lock, rlock, mutex, rwlock, futex]
    not_frames: '(^|/)(threading|queue)\.py:(wait|get|put)$'
  - {name: callback, awaited: true, in_library: false, called_by: needer, wait: [lock, join]}
blame: [needer, callback]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', './job.py:9:read', 'store/file.py:open', './job.py:20:main']}
    - {wait: futex, frames: ['store/file.py:free', './job.py:4:fetch']}
