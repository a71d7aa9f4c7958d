format: 1
id: worker-pool
family: shutdown-join
priority: 76
fault: true
summary: A pool of workers is being shut down, and one of its threads or processes does not end.
remedy: >-
  Close the pool or loader yourself, with a `with` block, before the program ends. Make sure that workers do not
  ignore SIGTERM.
links:
  - https://github.com/pytorch/pytorch/issues/39570
  - https://github.com/python/cpython/pull/19009
threads:
  - name: exit
    awaited: true
    frames: '/dataloader\.py:_shutdown_workers$|/multiprocessing/pool\.py:(_terminate_pool|_help_stuff_finish)$|/(data_utils|py_dataset_adapter)\.py:stop$'
  - {name: worker, optional: true, awaited: true, users_code: true}
same_process: false
blame: [worker, exit]
example:
  threads:
    - {wait: child, peer: 1, frames: ['multiprocessing/process.py:join', 'torch/utils/data/dataloader.py:_shutdown_workers']}
    - {process: 1, wait: lock, frames: ['./data.py:30:__getitem__']}
