format: 1
id: iterator-joins-generator
family: teardown
priority: 84
fault: true
summary: A tf.data iterator is being freed, and waits for its prefetch thread, which is blocked in {generator}.
remedy: >-
  Let the generator finish before the iterator goes out of scope, for instance by sending its queue a value that means
  "stop".
links:
  - https://github.com/tensorflow/tensorflow/issues/22632
threads:
  - {name: destructor, frames: '::~\w*Iterator|ResourceMgr::(Clear|Cleanup|DoDelete)'}
  - {name: generator, main: false, users_code: true, frames: '/script_ops\.py:|PyFuncOp'}
blame: [generator, destructor]
example:
  threads:
    - frames: ['libtensorflow_cc.so.2!tensorflow::data::PrefetchDatasetOp::Dataset::Iterator::~Iterator()', './train.py:20:<module>']
    - {wait: lock, frames: ['queue.py:get', './train.py:9:samples', 'tensorflow/python/ops/script_ops.py:__call__']}
