format: 1
id: inter-op-threads
family: pool-starvation
priority: 81
fault: true
summary: >-
  TensorFlow's inter-op threads are inside Python callbacks, as in {callback}, and each waits for a graph that needs
  an inter-op thread.
remedy: >-
  Do not run a tf.function or a session from inside tf.py_function, or raise
  tf.config.threading.set_inter_op_parallelism_threads above the number of callbacks that run at once.
links:
  - https://github.com/tensorflow/tensorflow/issues/4917
  - https://github.com/tensorflow/tensorflow/issues/48418
threads:
  - name: callback
    main: false
    frames: ['PyFuncOp|/script_ops\.py:', '::WorkerLoop\(', '/execute\.py:quick_execute$|/session\.py:_call_tf_sessionrun$|!TF_SessionRun|!TFE_Execute']
    wait: [futex]
    not_frames: 'GeneratorDatasetOp|:generator_py_func$|/(gen_)?data_flow_ops\.py:'
blame: [callback]
example:
  threads:
    - frames: ['tensorflow/python/eager/execute.py:quick_execute', './train.py:24:main']
    - frames: ['tensorflow/python/eager/execute.py:quick_execute', './train.py:13:callback', 'lib.so!tensorflow::PyFuncOp::Compute()', 'lib.so!Eigen::ThreadPoolTempl<E>::WorkerLoop(int)']
