format: 1
id: op-holds-last-thread
family: pool-starvation
priority: 56
certainty: suspected
summary: >-
  TensorFlow's op {op.op} blocks on the last free inter-op thread, so an op that would unblock it cannot run. {caller}
  waits for it.
remedy: >-
  Give TensorFlow more inter-op threads than there are ops that block at once, or run the op that feeds it first, in a
  call of its own. If it still blocks, nothing feeds it.
threads:
  - name: op
    main: false
    wait: [futex]
    last_worker: true
    at: 'tensorflow::'
    frames: 'Op(<.*>)?::(Do)?Compute\('
    not_frames: '\.py:|IteratorGetNextOp'
  - {name: caller, awaited: true, role: framework, wait: [futex]}
none:
  - {wait: [running]}
blame: [caller]
example:
  threads:
    - {frames: ['tensorflow/python/client/session.py:_do_run', './train.py:14:main']}
    - {frames: ['lib.so!tensorflow::UnstageOp::Compute()', 'lib.so!Eigen::ThreadPoolTempl<E>::WorkerLoop(int)']}
