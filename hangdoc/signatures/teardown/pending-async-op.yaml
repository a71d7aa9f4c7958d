format: 1
id: pending-async-op
family: teardown
priority: 82
fault: true
summary: TensorFlow's executor is being torn down, and waits for an asynchronous op that never completes.
remedy: >-
  Close queues with cancel_pending_enqueues=True, or otherwise let every op finish, before the program ends; or keep
  execution synchronous.
threads:
  - {name: exit, frames: ['WaitForAllPendingNodes|EagerExecutor::ShutDown', ':__del__$|!_?Py_Finalize|::~Eager']}
blame: [exit]
example:
  threads:
    - frames: ['libtensorflow_cc.so.2!tensorflow::EagerExecutor::WaitForAllPendingNodes()', 'tensorflow/python/eager/executor.py:__del__']
