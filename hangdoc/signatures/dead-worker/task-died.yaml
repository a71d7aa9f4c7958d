format: 1
id: task-died
family: dead-worker
priority: 78
fault: true
summary: >-
  {event}, and {waiter} still awaits what it would have done.
remedy: >-
  Mend that error. Have the task pass its exception to the futures that it serves, or run it in a TaskGroup, so that its
  failure is not lost.
links:
  - https://docs.python.org/3/library/asyncio-task.html#task-groups
threads:
  - {name: waiter, task: true, awaited: true, holder_gone: true}
history: {kind: task-exception, any_age: true}
blame: [event, waiter]
example:
  history: task-exception
  threads:
    - {wait: poll, channel: socket, peer: 0, frames: ['asyncio/base_events.py:_run_once', './serve.py:30:<module>']}
    - {task: true, holder_gone: true, frames: ['./serve.py:12:predict']}
