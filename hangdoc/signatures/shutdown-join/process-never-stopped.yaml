format: 1
id: process-never-stopped
family: shutdown-join
priority: 75
fault: true
summary: >-
  The main thread has finished, and exit is waiting for a child process that was never told to stop, in {child}.
remedy: Stop or terminate() the child in a `finally` block, or start it with daemon=True.
threads:
  - {name: exit, awaited: true, wait: [child], frames: '/multiprocessing/util\.py:_exit_function$'}
  - {name: child, optional: true, awaited: true, main: true, frames: '/multiprocessing/process\.py:_bootstrap$'}
same_process: false
blame: [child]
example:
  threads:
    - {wait: child, peer: 1, frames: ['multiprocessing/process.py:join', 'multiprocessing/util.py:_exit_function']}
    - {process: 1, wait: semaphore, frames: ['multiprocessing/queues.py:put', './train.py:8:feed', 'multiprocessing/process.py:_bootstrap']}
