format: 1
id: executor-task
family: shutdown-join
priority: 75
symptom: true
fault: true
summary: An executor is shutting down, and waits for a task that never returns, in {task}.
remedy: >-
  Give the task a way to stop, and use it in a `finally` block inside the `with`. Python joins an executor's threads
  at exit even after shutdown(wait=False).
links:
  - https://github.com/python/cpython/issues/80961
  - https://docs.python.org/3/library/concurrent.futures.html#threadpoolexecutor
threads:
  - {name: exit, awaited: true, frames: '/concurrent/futures/(thread|process)\.py:(_python_exit|shutdown)$'}
  - {name: task, optional: true, users_code: true, background: false, frames: '/concurrent/futures/(thread\.py:run|process\.py:_process_worker)$'}
same_process: false
blame: [task, exit]
example:
  threads:
    - {wait: join, holder: 1, frames: ['threading.py:join', 'concurrent/futures/thread.py:_python_exit', 'threading.py:_shutdown']}
    - {wait: lock, frames: ['queue.py:put', './train.py:8:feed', 'concurrent/futures/thread.py:run']}
