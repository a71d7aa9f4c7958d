format: 1
id: task-waits-for-task
family: pool-starvation
priority: 64
fault: true
certainty: suspected
summary: >-
  {task} runs on a worker and waits for other tasks of the same pool, which has no worker free to run them.
remedy: >-
  Submit the inner tasks from outside the pool. In dask, wait inside `worker_client()` or after `secede()`. In Ray, an actor
  runs one call at a time, so it must not wait for a call to itself, nor for an actor that calls it back.
links:
  - https://distributed.dask.org/en/stable/task-launch.html
threads:
  - {name: task, role: task-awaits-tasks, awaited: true, users_code: true, not_frames: '/ray/train/'}
none:
  - {role: task-in-pool, awaited: true}
same_process: false
blame: [task]
example:
  threads:
    - {wait: lock, frames: ['distributed/utils.py:sync', 'distributed/client.py:result', './job.py:20:main']}
    - {wait: lock, process: 1, frames: ['distributed/client.py:__next__', './job.py:7:split', 'distributed/worker.py:_run_task']}
