format: 1
id: tasks-await-each-other
family: async-stall
priority: 84
fault: true
summary: Some asyncio tasks wait for each other in a ring, so none of them can go on.
remedy: >-
  Do not await a task while holding a lock that it needs, and take locks in the same order everywhere. An asyncio.Lock
  cannot be taken twice by one task.
links:
  - https://docs.python.org/3/library/asyncio-sync.html#lock
ring: {tasks: true}
blame: [ring]
example:
  threads:
    - {wait: poll, channel: socket, peer: 0, frames: ['asyncio/base_events.py:_run_once', './serve.py:30:<module>']}
    - {task: true, wait: join, holder: 2, frames: ['./serve.py:12:reload']}
    - {task: true, wait: lock, holder: 1, frames: ['asyncio/locks.py:acquire', './serve.py:7:load']}
