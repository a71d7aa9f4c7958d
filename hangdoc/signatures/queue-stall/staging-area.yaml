format: 1
id: staging-area
family: queue-stall
priority: 55
summary: >-
  {caller} waits for TensorFlow's op {op.op}, which blocks while its staging area is empty, or full for a put.
remedy: >-
  Run the put before the get that needs it, and as often. Both must use one StagingArea, or as raw ops the same
  shared_name, on the same device; otherwise each has a buffer of its own.
threads:
  - {name: op, wait: [futex], frames: '::(Map)?(Stage|Unstage|UnstageNoKey|StagePeek|Peek)Op(<.*>)?::Compute\('}
  - {name: caller, awaited: true, role: framework, wait: [futex]}
blame: [caller]
example:
  threads:
    - {frames: ['tensorflow/python/client/session.py:_do_run', './train.py:14:main']}
    - {frames: ['lib.so!tensorflow::UnstageOp::Compute()', 'lib.so!Eigen::ThreadPoolTempl<E>::WorkerLoop(int)']}
    - {frames: ['lib.so!Eigen::ThreadPoolTempl<E>::WaitForWork(int)']}
