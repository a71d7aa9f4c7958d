format: 1
id: loop-lost-a-task
family: dead-worker
priority: 60
fault: true
summary: >-
  {event}, and the asyncio loop now has no timer and nothing to listen to.
remedy: >-
  Mend that error. Await the task together with those that need it, with asyncio.gather or a TaskGroup, so that its
  failure is not lost.
links:
  - https://docs.python.org/3/library/asyncio-task.html#task-groups
threads:
  - {name: loop, role: event-loop, timed: false, peer: own, background: false}
history: {kind: task-exception}
blame: [event, loop]
example:
  history: task-exception
  threads:
    - {wait: poll, channel: socket, peer: 0, frames: ['asyncio/base_events.py:_run_once', './serve.py:30:<module>']}
