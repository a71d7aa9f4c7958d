format: 1
id: cluster-has-no-workers
family: dead-worker
priority: 78
summary: >-
  The cluster has lost its last worker and has started no other, so nothing runs the task that {waiter} waits for.
  {event}
remedy: >-
  Find why the worker left; SIGKILL usually means that memory ran out. dask gives up a worker that is not back within
  distributed.deploy.lost-worker-timeout, so raise that if yours start slowly, or call cluster.adapt(minimum=1). Give
  result() a timeout.
threads:
  - {name: waiter, role: has-no-workers}
history: {kind: [death, termination], optional: true}
blame: [waiter]
example:
  history: death
  threads:
    - {wait: lock, timed: true, frames: ['threading.py:wait', 'distributed/utils.py:sync', 'distributed/client.py:result', './train.py:11:main']}
    - {wait: poll, timed: true, frames: ['asyncio/base_events.py:_run_once', 'distributed/utils.py:run_loop']}
