format: 1
id: data-service-silent
family: rendezvous
priority: 58
summary: '{caller} waits for the tf.data service, whose dispatcher does not answer or has no worker to give it data.'
remedy: >-
  Start the DispatchServer at the address that distribute() was given, and at least one WorkerServer that can reach it.
  Keep a reference to each, since they stop when they are freed.
threads:
  - {name: client, frames: 'data::DataServiceClient::(GetNext|Initialize)\(|DataServiceDatasetOp::.*::(GetNextInternal|Initialize)\(|RegisterDatasetOp::Compute\(', wait: [futex, sleep, poll]}
  - {name: caller, awaited: true, role: framework}
blame: [caller]
example:
  threads:
    - frames: ['lib.so!tensorflow::data::DataServiceClient::GetNext()', 'tensorflow/python/data/ops/iterator_ops.py:__next__', './train.py:14:main']
