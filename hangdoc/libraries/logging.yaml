# Python's `logging`.
library: logging
bystanders:
  - id: log-listener
    idle: waits for a record
    wakes: anything
    at: '/logging/handlers\.py:(_monitor|dequeue)$'
    example: {frames: [threading.py:wait, queue.py:get, logging/handlers.py:dequeue], wait: lock}
    counter_example: {frames: [./job.py:emit, logging/handlers.py:_monitor], wait: sleep}
ways_round:
  lock-cycle: >-
    The lock is logging's own, and it holds that while it formats and writes a record. Do not wait or take a lock in a
    handler, a formatter or the __str__ of a logged object; or log through a QueueHandler.
