format: 1
id: thread-never-stopped
family: shutdown-join
priority: 74
fault: true
summary: The main thread has finished, and exit is waiting for a thread that was never told to stop, in {thread}.
remedy: Tell the thread to stop in a `finally` block, so that errors stop it too; or start it with daemon=True.
library_remedy: >-
  Stop the thread in a `finally` block, so that errors stop it too. If {library} started it, call its close, stop or
  shutdown method there.
links:
  - https://github.com/keras-team/keras/pull/1648
  - https://github.com/keras-team/keras/pull/5069
threads:
  - {name: exit, main: true, awaited: true, frames: '(^|/)threading\.py:_shutdown$'}
  - {name: thread, optional: true, holds_up_exit: true}
blame: [thread]
example:
  threads:
    - {wait: shutdown, frames: ['threading.py:_shutdown']}
    - {wait: lock, daemon: false, frames: ['queue.py:put', './train.py:8:feed', 'threading.py:_bootstrap']}
