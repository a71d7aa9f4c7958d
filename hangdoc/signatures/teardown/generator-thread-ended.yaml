format: 1
id: generator-thread-ended
family: teardown
priority: 86
fault: true
summary: Exit is waiting for a tf.data generator, {generator}, whose thread Python has already ended.
remedy: >-
  Catch the error and call sys.exit(1) after the except block, so that the iterator is freed before Python shuts down;
  or upgrade TensorFlow.
links:
  - https://github.com/tensorflow/tensorflow/issues/37029
  - https://github.com/tensorflow/tensorflow/issues/21277
threads:
  - {name: exit, main: true, frames: '::~\w*Iterator|ResourceMgr::(Clear|Cleanup|DoDelete)|::~DirectSession'}
  - {name: generator, vanished: true}
blame: [generator]
example:
  threads:
    - frames: ['_pywrap_tensorflow_internal.so!tensorflow::data::PrefetchDatasetOp::Dataset::Iterator::~Iterator()', 'python!Py_FinalizeEx']
    - {vanished: true, frames: ['./train.py:6:batches']}
