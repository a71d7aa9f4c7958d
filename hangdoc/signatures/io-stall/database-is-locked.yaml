format: 1
id: database-is-locked
family: io-stall
priority: 47
summary: >-
  {client} waits for an SQLite database that another connection has locked. That may be one of this very job's, with a
  transaction or a cursor still open.
remedy: Commit or close the other connection first, or use one connection for both. `lslocks` names the process that holds it.
threads:
  - {name: client, awaited: true, frames: '!(sqliteDefaultBusyCallback|sqlite3_step|sqlite3InvokeBusyHandler)$', wait: [sleep]}
blame: [client]
example:
  threads:
    - {wait: sleep, timed: true, detail: native, frames: ['libc.so.6!usleep', 'libsqlite3.so.0!sqlite3_step', './job.py:8:store']}
