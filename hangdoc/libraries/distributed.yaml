# dask. Its scheduler, nannies and workers are bystanders while they run none of the user's tasks.
library: distributed
packages: [dask, distributed]

pool:
  name: dask
  priority: 20
  packages: [distributed, dask]
  waits:
    - {at: '/distributed/utils\.py:(wait|sync)$', frames: '/distributed/client\.py:(result|exception|gather|wait)$'}
    - {at: '/distributed/client\.py:__next__$'}
  timeouts:
    distributed/utils.py:sync: timeout
    distributed/client.py:wait: timeout
  work: {frames: '/distributed/worker\.py:(apply_function\w*|_run_task\w*|_run_actor)$'}
  examples:
    waits: [threading.py:wait, distributed/utils.py:sync, distributed/client.py:result, ./job.py:main]
    works: [./job.py:fit, distributed/worker.py:_run_task_simple, distributed/threadpoolexecutor.py:_worker]
    neither: [threading.py:wait, distributed/utils.py:sync, distributed/client.py:wait_for_workers, ./job.py:main]

bystanders:
  - id: dask-loop
    idle: carries messages
    wakes: its clients
    frames: '/distributed/(utils\.py:run_loop|nanny\.py:_run|cli/dask_(scheduler|worker)\.py:main)$'
    example: {frames: [asyncio/base_events.py:_run_once, distributed/nanny.py:_run], wait: poll}
    counter_example: {frames: [./job.py:fetch, asyncio/events.py:_run, distributed/nanny.py:_run]}

  - id: dask-watcher
    idle: looks after a process
    wakes: its clients
    frames: '/distributed/(profile\.py:_watch|nanny\.py:watch_stop_q|process\.py:(_watch_message_queue|_watch_process|monitor_parent))$'
    example: {frames: [distributed/profile.py:_watch], wait: sleep}
    counter_example: {frames: [distributed/client.py:result, ./job.py:main], wait: lock}

  - id: dask-thread
    idle: waits for a task
    wakes: its clients
    at: '/distributed/threadpoolexecutor\.py:_worker$'
    example: {frames: [queue.py:get, distributed/threadpoolexecutor.py:_worker], wait: lock}
    counter_example: {frames: [distributed/worker.py:_run_task, distributed/threadpoolexecutor.py:_worker]}
