format: 1
id: loader-lock
family: gil-deadlock
priority: 93
fault: true
summary: >-
  One thread holds the dynamic loader's lock and needs the GIL for a callback; another holds the GIL and needs the
  loader's lock.
remedy: >-
  Do not run Python from a dl_iterate_phdr callback or a library's constructor while other threads run. If
  threadpoolctl is in the stack, upgrade it.
links:
  - https://github.com/joblib/threadpoolctl/issues/239
threads:
  - {name: callback, wait: [gil], frames: '!_*(GI_+)?(dl_iterate_phdr|dlopen)'}
  - {name: loader, wait: [mutex, futex], frames: '!_*(GI_+)?(dl_iterate_phdr|dlopen|dlsym|dladdr|dl_open)'}
blame: [callback, loader]
example:
  threads:
    - {wait: mutex, holder: 1, frames: ['libc.so.6!dl_iterate_phdr', './train.py:14:main']}
    - {wait: gil, holder: 0, frames: ['python!take_gil', 'libc.so.6!dl_iterate_phdr', './limits.py:5:scan']}
