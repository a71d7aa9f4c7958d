# The threads and processes of Python's `multiprocessing`. All of it holds for the fork `multiprocess` too.
library: multiprocessing

roles:
  runtime: [{at: '/multiprocessing/managers\.py:(accepter|serve_forever)$'}]
  messenger: [{frames: '/multiprocessing/managers\.py:serve_client$'}]
  asks-a-manager: [{at: '/multiprocessing/managers\.py:_callmethod$'}]
  worker: [{frames: '/multiprocessing/(process\.py:_bootstrap|spawn\.py:_main)$'}]
  tends-workers: [{frames: '/multiprocessing/pool\.py:_handle_workers$'}]
  starts-a-worker: [{frames: '/multiprocessing/pool\.py:_repopulate_pool\w*$'}]
  awaits-result: [{at: '/multiprocessing/pool\.py:(wait|get|next)$'}]
  task: [{frames: '/multiprocessing/pool\.py:worker$'}]
  event-wait: [{calls: '/synchronize\.py:wait > wait$'}]

plumbing: ['(^|/)multiprocessing/(connection|synchronize|queues|popen_\w+|process)\.py:']

bystanders:
  - id: pool-handler
    idle: looks after a pool
    wakes: anything
    at: '/multiprocessing/pool\.py:(_handle_workers|_wait_for_updates|_handle_tasks|_handle_results)$'
    example:
      frames: [selectors.py:select, multiprocessing/connection.py:wait, multiprocessing/pool.py:_wait_for_updates]
      wait: poll
    counter_example:
      frames: [./job.py:on_result, multiprocessing/pool.py:_set, multiprocessing/pool.py:_handle_results]
      wait: sleep

  - id: pool-worker
    idle: waits for a task
    wakes: anything
    at: '/multiprocessing/pool\.py:worker$'
    calls: '/queues\.py:get\b'
    timed: false
    example:
      frames: [multiprocessing/connection.py:_recv, multiprocessing/queues.py:get, multiprocessing/pool.py:worker]
      wait: read
    counter_example: {frames: [multiprocessing/pool.py:worker], wait: sleep}

  - id: queue-feeder
    idle: has nothing to send
    wakes: anything
    frames: '/multiprocessing/queues\.py:_feed$'
    wait: [lock]
    example: {frames: [threading.py:wait, multiprocessing/queues.py:_feed], wait: lock}
    counter_example: {frames: [multiprocessing/connection.py:_send, multiprocessing/queues.py:_feed], wait: write}

  - id: resource-sharer
    idle: waits for a worker to fetch a descriptor
    wakes: anything
    frames: '/multiprocessing/resource_sharer\.py:_serve$'
    example: {frames: [socket.py:accept, multiprocessing/resource_sharer.py:_serve], wait: read}
    counter_example: {frames: [socket.py:accept, multiprocessing/managers.py:accepter], wait: read}

  - id: multiprocessing-server
    idle: waits for its parent's requests
    wakes: anything
    at: '/multiprocessing/(forkserver|resource_tracker|semaphore_tracker)\.py:main$'
    example: {frames: [multiprocessing/resource_tracker.py:main], wait: read}
    counter_example: {frames: [multiprocessing/spawn.py:_main, multiprocessing/forkserver.py:main], wait: read}
