format: 1
id: pytorch-worker
family: loader-stall
priority: 60
symptom: true
summary: Training waits for a batch from a DataLoader worker that is stuck or has lost it, in {worker}.
remedy: >-
  Run once with num_workers=0 to see the problem in the main process. DataLoader(timeout=...) turns the wait into an
  error, and multiprocessing_context="spawn" avoids libraries that cannot be forked.
links:
  - https://github.com/pytorch/pytorch/issues/1355
threads:
  - {name: trainer, frames: '/torch/utils/data/dataloader\.py:(_try_get_data|_get_data|_get_batch|_try_get_batch)$'}
  - {name: worker, optional: true, frames: '/torch/utils/data/_utils/fetch\.py:'}
same_process: false
blame: [worker, trainer]
example:
  threads:
    - {wait: poll, timed: true, channel: pipe, peer: 1, frames: ['torch/utils/data/dataloader.py:_try_get_data', './train.py:17:main']}
    - {process: 1, wait: lock, frames: ['./train.py:12:__getitem__', 'torch/utils/data/_utils/fetch.py:fetch']}
