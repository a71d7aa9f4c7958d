# The child may start pools of its own, as tf.data does, and `thread-pool` then does not match.
format: 1
id: runtime-started-in-parent
family: fork-unsafe
priority: 45
fault: true
summary: >-
  This process is a fork of one in which TensorFlow's thread pools are running. It waits inside TensorFlow, for work
  that it has given to those pools, and fork() does not copy their threads.
remedy: >-
  Start workers with multiprocessing.get_context("spawn") and load the model in each, or fork before the first
  TensorFlow operation.
links:
  - https://github.com/tensorflow/tensorflow/issues/51832
same_process: false
threads:
  - name: child
    main: true
    forked: true
    wait: [futex]
    at: '^libtensorflow[^!\n]*!|^_pywrap_tensorflow'
    not_frames: '/(gen_)?(data_flow|collective)_ops\.py:'
  - name: pool
    forked: false
    frames: '^libtensorflow[^!\n]*!Eigen::.*::WorkerLoop\('
blame: [child]
example:
  forked: true
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'multiprocessing/pool.py:get', './train.py:20:main']}
    - {frames: ['libtensorflow_framework.so.2!Eigen::ThreadPoolTempl<Env>::WorkerLoop(int)']}
    - {wait: read, channel: pipe, peer: 1, frames: ['multiprocessing/pool.py:_handle_results']}
    - process: 1
      frames: ['libtensorflow_cc.so.2!tensorflow::ProcessFunctionLibraryRuntime::RunSync()', './train.py:12:child']
    - {process: 1, frames: ['libtensorflow_framework.so.2!Eigen::ThreadPoolTempl<Env>::WorkerLoop(int)']}
