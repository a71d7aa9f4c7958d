format: 1
id: blocking-iterators
family: pool-starvation
priority: 64
fault: true
certainty: suspected
summary: >-
  Every inter-op thread is blocked fetching from a tf.data iterator, whose own functions need an inter-op thread.
remedy: Give TensorFlow more inter-op threads than there are iterators read at once.
links:
  - https://github.com/tensorflow/tensorflow/issues/10369
  - https://github.com/tensorflow/tensorflow/issues/48418
threads:
  - {name: fetch, main: false, frames: ['IteratorGetNextOp|OneShotIteratorOp', '::WorkerLoop\(', 'CapturedFunction::Run']}
none:
  - {at: '::(WaitForWork|WorkerLoop)\('}
example:
  threads:
    - frames: ['tensorflow/python/client/session.py:_call_tf_sessionrun']
    - frames: ['lib.so!tensorflow::data::CapturedFunction::Run()', 'lib.so!tensorflow::data::IteratorGetNextOp::Compute()', 'lib.so!Eigen::ThreadPoolTempl<E>::WorkerLoop(int)']
