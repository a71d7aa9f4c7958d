format: 1
id: import-lock
family: lock-cycle
priority: 90
fault: true
certainty: proved
summary: >-
  A module waits, while it is being imported, for a thread that itself waits for {importer.lock}, in {importer}.
remedy: >-
  Start and join threads from a function, or under `if __name__ == "__main__"`, and not while a module is imported.
links:
  - https://github.com/python/cpython/issues/125037
ring: {}
threads:
  - {name: importer, detail: '^an import lock$'}
blame: [importer, ring]
example:
  threads:
    - {wait: join, holder: 1, frames: ['./model.py:14:<module>']}
    - {wait: lock, holder: 0, detail: an import lock, frames: ['./model.py:8:warm_up']}
