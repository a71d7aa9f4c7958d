format: 1
id: nccl-abort
family: teardown
priority: 82
fault: true
summary: An NCCL communicator is being destroyed, and waits for its own threads or for the other ranks.
remedy: >-
  Destroy or abort communicators on every rank and in the same order (torch.distributed.destroy_process_group), and
  use NCCL 2.19 or later.
links:
  - https://github.com/NVIDIA/nccl/issues/1013
  - https://github.com/NVIDIA/nccl/issues/992
  - https://github.com/NVIDIA/nccl/issues/863
threads:
  - {name: abort, frames: '!p?ncclComm(Abort|Destroy|Finalize)|!comm(Reclaim|Free)\b|/distributed_c10d\.py:destroy_process_group$'}
blame: [abort]
example:
  threads:
    - frames: ['libc.so.6!__pthread_clockjoin_ex', 'libnccl.so.2!pncclCommAbort']
