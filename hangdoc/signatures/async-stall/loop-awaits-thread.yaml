format: 1
id: loop-awaits-thread
family: async-stall
priority: 51
certainty: suspected
summary: >-
  The asyncio loop has nothing to do but wait for a call on an executor's thread, and that does not return, in {worker}.
remedy: >-
  Give that call a way to stop, and use it in a `finally` block: cancelling leaves it running, and asyncio.run waits for
  it. If it waits for the loop in turn, run what it needs on another executor, since that may be queued behind it.
links:
  - https://github.com/django/asgiref/issues/249
threads:
  - {name: loop, role: event-loop, timed: false, peer: own, background: false}
  - {name: worker, main: false, background: false, frames: '/concurrent/futures/thread\.py:run$'}
  - {name: task, task: true, awaited: true, optional: true}
blame: [worker, task, loop]
example:
  threads:
    - {wait: poll, channel: socket, peer: 0, frames: ['selectors.py:select', 'asyncio/base_events.py:_run_once', './train.py:20:<module>']}
    - {wait: lock, frames: ['threading.py:wait', 'queue.py:get', './train.py:8:read', 'concurrent/futures/thread.py:run']}
