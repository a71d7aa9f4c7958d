format: 1
id: nobody-reads
family: pipe-full
priority: 52
fault: true
summary: >-
  {writer} waits for room in a pipe that is not being read.
remedy: Look at the process that holds the pipe's other end; it must keep reading, or the output must go to a file.
threads:
  - {name: writer, awaited: true, wait: [write], channel: pipe}
blame: [writer]
example:
  threads:
    - {wait: write, channel: pipe, frames: ['./train.py:11:main']}
