format: 1
id: thread-pool
family: fork-unsafe
priority: 94
fault: true
summary: >-
  This process was forked after its parent had started a native thread pool. It waits for the pool's threads, which
  fork() does not copy.
remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or fork before the first TensorFlow, PyTorch or BLAS
  operation.
library_remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or fork before {library} is first used.
links:
  - https://github.com/tensorflow/tensorflow/issues/51832
  - https://github.com/tensorflow/tensorflow/issues/8220
  - https://github.com/pytorch/pytorch/issues/17199
threads:
  - name: child
    main: true
    forked: true
    wait: [futex, mutex, running, unknown]
    at: '^lib(gomp|iomp5|omp|openblas|scipy_openblas|tensorflow|torch)[^!\n]*!|^_pywrap_tensorflow|!(\w+ )?(Eigen::|tensorflow::|tsl::|__kmp_|gomp_|GOMP_|exec_blas)'
    not_frames: '/(gen_)?data_flow_ops\.py:'
none:
  - {main: false, frames: '::WorkerLoop\(|!gomp_thread_start|!blas_thread_server|!__kmp_launch|^libgomp[^!\n]*!|!gloo::'}
blame: [child]
example:
  forked: true
  threads:
    - {wait: child, peer: 1, frames: ['./train.py:20:main']}
    - {process: 1, frames: ['libtensorflow_cc.so.2!Eigen::Barrier::Wait()', './train.py:12:child']}
