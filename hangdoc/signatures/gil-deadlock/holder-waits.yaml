format: 1
id: holder-waits
family: gil-deadlock
priority: 92
fault: true
certainty: proved
summary: Native code waits while it holds the GIL, for a thread that needs the GIL to go on.
remedy: >-
  Release the GIL around the wait (py::gil_scoped_release, Py_BEGIN_ALLOW_THREADS, or ctypes.CDLL instead of PyDLL),
  and do not call into Python with a native lock held.
library_remedy: >-
  Do not call {library} on one thread while it may run Python code for another. Run the two one after the other, or
  under one lock of your own, or use its built-in operations in place of the Python callback. A newer {library} may
  release the GIL there.
links:
  - https://github.com/pybind/pybind11/issues/1087
  - https://github.com/horovod/horovod/issues/3352
ring: {has: [gil]}
blame: [ring]
example:
  threads:
    - {wait: mutex, holder: 1, frames: ['libstats.so!stats', './train.py:14:main']}
    - {wait: gil, holder: 0, frames: ['python!take_gil', 'libstats.so!notify']}
