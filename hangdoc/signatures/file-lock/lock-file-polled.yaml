format: 1
id: lock-file-polled
family: file-lock
priority: 61
certainty: suspected
summary: >-
  {waiter} polls a lock file that does not come free. This very job may hold it through a second lock object, its
  owner may have been killed, or the file system may not support locks.
remedy: >-
  Use one lock object for each file, and do not make a second while you hold the first. If no process is building or
  downloading, delete the lock file (for PyTorch, `lock` under ~/.cache/torch_extensions). Keep caches on a local
  disk.
links:
  - https://github.com/pytorch/pytorch/issues/189245
  - https://github.com/huggingface/datasets/issues/329
raises_idle: true
threads:
  - {name: waiter, frames: '/file_baton\.py:wait$|/(filelock/\w+|_?filelock|lockfile/\w+|fasteners/\w+|portalocker/\w+)\.py:acquire$'}
blame: [waiter]
example:
  threads:
    - {wait: sleep, frames: ['torch/utils/file_baton.py:wait', 'torch/utils/cpp_extension.py:_jit_compile', './train.py:4:<module>']}
