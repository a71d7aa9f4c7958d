format: 1
id: holder-blocked
family: gil-deadlock
priority: 85
fault: true
summary: >-
  {holder} is blocked in native code while it holds the GIL, and other threads need the GIL to go on.
remedy: >-
  Release the GIL around the wait (py::gil_scoped_release, Py_BEGIN_ALLOW_THREADS, or ctypes.CDLL instead of PyDLL).
library_remedy: >-
  Do not call {library} on one thread while it may run Python code for another. Run the two one after the other, or
  under one lock of your own, or use its built-in operations in place of the Python callback. A newer {library} may
  release the GIL there.
links:
  - https://github.com/pybind/pybind11/issues/1087
  - https://github.com/horovod/horovod/issues/3352
threads:
  - {name: holder, wait: [futex, mutex, rwlock, join, read, write, poll]}
  - {name: needer, wait: [gil], held_by: holder}
blame: [holder, needer]
example:
  threads:
    - frames: ['libstats.so!wait_for_flush', './train.py:14:main']
    - {wait: gil, holder: 0, frames: ['python!take_gil', 'libstats.so!notify']}
