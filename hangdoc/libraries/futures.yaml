# The executors of Python's `concurrent.futures`. A task that is a function of C or of `subprocess` has no telling frame.
library: concurrent

roles:
  awaits-result:
    - calls: '/concurrent/futures/_base\.py:(result|exception|wait|as_completed|result_iterator|_result_or_cancel)\b'
  awaits-future: [{calls: '/concurrent/futures/_base\.py:result > wait$'}]
  task: [{frames: '/concurrent/futures/(thread\.py:run|process\.py:_process_worker)$'}]

plumbing: ['(^|/)concurrent/futures/_base\.py:']

bystanders:
  - id: executor-thread
    idle: waits for a task
    wakes: anything
    at: '/concurrent/futures/thread\.py:_worker$'
    wait: [lock]
    timed: false
    example: {frames: [concurrent/futures/thread.py:_worker], wait: lock}
    counter_example:
      frames: [threading.py:wait, threading.py:wait, concurrent/futures/thread.py:_worker]
      wait: lock
      timed: true

  - id: executor-process
    idle: waits for a task
    wakes: anything
    at: '/concurrent/futures/process\.py:_process_worker$'
    calls: '/queues\.py:get\b'
    timed: false
    example:
      frames:
        - multiprocessing/connection.py:_recv
        - multiprocessing/queues.py:get
        - concurrent/futures/process.py:_process_worker
      wait: read
    counter_example: {frames: [concurrent/futures/process.py:_process_worker], wait: sleep}

  - id: executor-manager
    idle: waits for its workers
    wakes: anything
    at: '/concurrent/futures/process\.py:(wait_result_broken_or_wakeup|_queue_management_worker)$'
    example: {frames: [selectors.py:select, concurrent/futures/process.py:wait_result_broken_or_wakeup], wait: poll}
    counter_example: {frames: [./job.py:on_done, concurrent/futures/process.py:_queue_management_worker], wait: sleep}
