format: 1
id: threads-stayed-in-parent
family: fork-unsafe
priority: 74
fault: true
summary: >-
  This process was forked after its parent had started a thread pool or an event loop in {library}. {child} waits
  for those threads, or for a lock that one of them held, and fork() does not copy them.
remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or fork before {library} is first used.
threads:
  - {name: child, main: true, threads_stayed: true, wait: [futex, lock]}
blame: [child]
example:
  forked: true
  threads:
    - {wait: child, peer: 1, frames: ['./job.py:14:main']}
    - {wait: futex, frames: ['store/pool.py:serve']}
    - {wait: futex, process: 1, frames: ['store/db.py:query', './job.py:9:work']}
