# Python's `logging`.
library: logging
bystanders:
  - id: log-listener
    idle: waits for a record
    wakes: anything
    at: '/logging/handlers\.py:(_monitor|dequeue)$'
    example: {frames: [threading.py:wait, queue.py:get, logging/handlers.py:dequeue], wait: lock}
    counter_example: {frames: [./job.py:emit, logging/handlers.py:_monitor], wait: sleep}
