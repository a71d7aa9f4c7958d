# The libraries that hide a wait for their workers behind polling or a socket. docs/frameworks.md explains the rule.
#
#   packages  The library's own packages. Its daemons and service threads are in hangdoc/bystanders, under these names.
#   waits     A thread or an asyncio task that waits for workers. Every pattern must match, as in a signature's
#             conditions, and none of the user's code may lie inside.
#   timeouts  For each of these frames, the variable that holds the wait's timeout. A wait that has none of the frames
#             is taken to have a timeout.
#   work      A frame that a worker has while it runs a task.
#   examples  Stacks, innermost frame first, which the tests hold the patterns against.

joblib:
  packages: [joblib]
  waits:
    - {at: '/joblib/parallel\.py:_retrieve$'}
  timeouts:
    joblib/parallel.py:_retrieve: self.timeout
  work: '/joblib/(_utils|_parallel_backends|externals/loky/process_executor)\.py:__call__$'
  examples:
    waits: [joblib/parallel.py:_retrieve, joblib/parallel.py:__call__, ./job.py:main]
    works: [./job.py:fit, joblib/parallel.py:__call__, joblib/externals/loky/process_executor.py:__call__]
    neither: [./job.py:fit, joblib/parallel.py:_get_sequential_output, joblib/parallel.py:__call__, ./job.py:main]

dask:
  packages: [distributed, dask]
  waits:
    - {at: '/distributed/utils\.py:(wait|sync)$', frames: '/distributed/client\.py:(result|exception|gather|wait)$'}
    - {at: '/distributed/client\.py:__next__$'}
  timeouts:
    distributed/utils.py:sync: timeout
    distributed/client.py:wait: timeout
  work: '/distributed/worker\.py:(apply_function\w*|_run_task\w*|_run_actor)$'
  examples:
    waits: [threading.py:wait, distributed/utils.py:sync, distributed/client.py:result, ./job.py:main]
    works: [./job.py:fit, distributed/worker.py:_run_task_simple, distributed/threadpoolexecutor.py:_worker]
    neither: [threading.py:wait, distributed/utils.py:sync, distributed/client.py:wait_for_workers, ./job.py:main]

Ray:
  packages: [ray]
  waits:
    - {at: '/ray/_private/worker\.py:(get_objects|wait)$'}
  timeouts:
    ray/_private/worker.py:get_objects: timeout
  work: '/ray/_private/(worker\.py:main_loop|function_manager\.py:actor_method_executor)$|/ray/train/[^:\n]*/thread_runner\.py:_run_target$|/ray/air/_internal/util\.py:run$'
  examples:
    waits: [ray/_private/worker.py:get_objects, ray/_private/worker.py:get, ./job.py:main]
    works: [./job.py:fit, ray/_private/worker.py:main_loop, ray/_private/workers/default_worker.py:<module>]
    neither: [ray/_private/worker.py:main_loop, ray/_private/workers/default_worker.py:<module>]

nbclient:
  packages: [nbclient, papermill, jupyter_client, ipykernel, IPython]
  waits:
    - {frames: '/nbclient/client\.py:_async_poll_for_reply$'}
  timeouts:
    nbclient/client.py:_async_poll_for_reply: timeout
  work: '/ipykernel/ipkernel\.py:do_execute$'
  examples:
    waits: [jupyter_client/channels.py:get_msg, nbclient/client.py:_async_poll_for_reply]
    works: [./cell.py:<module>, IPython/core/interactiveshell.py:run_code, ipykernel/ipkernel.py:do_execute]
    neither: [selectors.py:select, asyncio/base_events.py:_run_once, ipykernel/kernelapp.py:start]
