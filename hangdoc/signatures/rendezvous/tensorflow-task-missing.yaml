format: 1
id: tensorflow-task-missing
family: rendezvous
priority: 58
summary: '{waiter} waits for a task of its TensorFlow cluster that has not answered, or has not initialised the model.'
remedy: >-
  Start every task that the cluster lists, the chief, the parameter servers and any evaluator included, as a server at the
  address that is given for it; or take it out of the list. Only the chief initialises variables.
links:
  - https://github.com/tensorflow/tensorflow/issues/13337
threads:
  - name: waiter
    awaited: true
    frames: '::GrpcSession::Create(Impl)?\(|/training/session_manager\.py:wait_for_session$|/eager/context\.py:(set|update)_server_def$|!TFE_Context(Set|Update)ServerDef'
blame: [waiter]
example:
  threads:
    - frames: ['lib.so!tensorflow::GrpcSession::CreateImpl()', 'tensorflow/python/client/session.py:_extend_graph', './train.py:14:main']
