format: 1
id: held-across-await
family: lock-cycle
priority: 90
fault: true
summary: >-
  {holder} holds a threading.Lock across an await, and {waiter} blocks the event loop's thread to take it, so the holder
  can never go on.
remedy: Use an asyncio.Lock and `async with`, or release the lock before the await.
links:
  - https://docs.python.org/3/library/asyncio-sync.html#lock
ring: {tasks: true}
threads:
  - {name: holder, task: true, awaited: true}
  - {name: waiter, wait: [lock], held_by: holder}
blame: [waiter, holder]
example:
  threads:
    - {wait: lock, holder: 1, frames: ['./serve.py:7:predict', 'asyncio/events.py:_run']}
    - {task: true, frames: ['asyncio/tasks.py:sleep', './serve.py:8:predict']}
