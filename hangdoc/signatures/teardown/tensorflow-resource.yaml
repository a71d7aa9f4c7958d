format: 1
id: tensorflow-resource
family: teardown
priority: 76
fault: true
summary: TensorFlow is freeing an iterator or a session, and waits for a thread or a lock that does not come free.
remedy: >-
  Delete iterators and close sessions, then call gc.collect(), before the program ends. Avoid `shared_name` on a
  generator's iterator in TensorFlow 1.
links:
  - https://github.com/tensorflow/tensorflow/issues/21277
  - https://github.com/tensorflow/tensorflow/issues/29695
threads:
  - {name: destructor, frames: 'tensorflow::.*::~\w*Iterator|ResourceMgr::(Clear|Cleanup)|::~DirectSession'}
blame: [destructor]
example:
  threads:
    - frames: ['libtensorflow_framework.so!tensorflow::ResourceMgr::Cleanup(std::string const&)']
