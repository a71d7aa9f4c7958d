format: 1
id: interpreter-finalising
family: teardown
priority: 66
fault: true
summary: >-
  Python is finalising, and something that it frees waits for a thread. By now, any thread that asks for the GIL is
  ended or parked.
remedy: Close or delete the object, and stop its threads, before the program ends.
links:
  - https://github.com/tensorflow/tensorflow/issues/21277
threads:
  - {name: exit, main: true, frames: '!_?Py_Finalize(Ex)?$', not_frames: '\.py:'}
  - {name: gone, optional: true, vanished: true}
blame: [gone]
example:
  threads:
    - frames: ['libloader.so!Loader::~Loader()', 'python!Py_FinalizeEx']
