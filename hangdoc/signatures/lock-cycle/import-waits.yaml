format: 1
id: import-waits
family: lock-cycle
priority: 89
summary: >-
  {holder} waits for other threads while a module is being imported, and {importer} needs {importer.lock} to go on.
remedy: >-
  Do not wait for a thread or a pool at a module's top level. Move that work into a function that is called after the
  import.
links:
  - https://github.com/python/cpython/issues/155890
threads:
  - {name: holder, awaited: true, wait: [lock, semaphore, futex], has_holder: false}
  - {name: importer, detail: '^an import lock$', held_by: holder}
blame: [holder, importer]
example:
  threads:
    - {wait: lock, frames: ['concurrent/futures/_base.py:result', './model.py:14:<module>']}
    - {wait: lock, holder: 0, detail: an import lock, frames: ['./model.py:8:warm_up']}
