format: 1
id: helper-never-ends
family: subprocess-stall
priority: 35
symptom: true
certainty: suspected
summary: >-
  {caller} waits for a program that it started, which neither ends nor does anything.
remedy: Run that program by hand to see what it waits for, and pass a timeout to subprocess.run().
threads:
  - name: caller
    awaited: true
    wait: [child, poll, read]
    calls: '(^|/)subprocess\.py:(run|call|check_call|check_output|wait|communicate)\b'
blame: [caller]
example:
  threads:
    - {wait: child, peer: 1, frames: ['subprocess.py:wait', 'subprocess.py:run', './train.py:8:main']}
    - {process: 1, wait: signal}
