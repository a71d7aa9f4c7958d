format: 1
id: simple-queue
family: queue-stall
priority: 45
symptom: true
summary: >-
  {waiter} waits for an item, and nothing puts one on the queue.
remedy: Have the producer send a value that means "stop" in a `finally` block, or pass a timeout to get().
threads:
  - {name: waiter, awaited: true, background: false, detail: '^a SimpleQueue$'}
blame: [waiter]
example:
  threads:
    - {wait: lock, detail: a SimpleQueue, frames: ['./train.py:14:main']}
