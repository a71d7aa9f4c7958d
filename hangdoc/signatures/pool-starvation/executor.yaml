format: 1
id: executor
family: pool-starvation
priority: 81
symptom: true
fault: true
summary: >-
  Every worker of a thread pool is waiting for a result, as in {task}, so none is free to run the tasks that they wait
  for.
remedy: Do not wait for a pool's results from inside that pool. Submit the inner tasks to a second pool.
library_remedy: >-
  Do not wait for {library}'s results from inside one of its tasks or callbacks; or give it more workers.
links:
  - https://docs.python.org/3/library/concurrent.futures.html#threadpoolexecutor
threads:
  - {name: task, role: awaits-result, main: false, frames: '/concurrent/futures/thread\.py:run$|/multiprocessing/pool\.py:(worker|_handle_results)$', not_frames: '/queues?\.py:join$'}
blame: [task]
example:
  threads:
    - {wait: lock, frames: ['concurrent/futures/_base.py:result', './train.py:12:<module>']}
    - {wait: lock, frames: ['concurrent/futures/_base.py:result', './train.py:9:load_shard', 'concurrent/futures/thread.py:run']}
