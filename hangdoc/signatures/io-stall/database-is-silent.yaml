format: 1
id: database-is-silent
family: io-stall
priority: 47
certainty: suspected
summary: >-
  {client} waits for a database's answer. A statement that never returns is most often waiting for a lock of an open
  transaction, which may be on another connection of this very job.
remedy: >-
  Commit, roll back or close your other connections and sessions before this statement. Ask the server what blocks it
  (pg_blocking_pids in PostgreSQL, SHOW ENGINE INNODB STATUS in MySQL), and set a lock or statement timeout.
threads:
  - name: client
    awaited: true
    background: false
    wait: [read, poll]
    channel: socket
    frames: '-packages/(psycopg2?|pg8000|pymysql|MySQLdb|mysql|mariadb|pymssql|oracledb)/|^(_psycopg|_mysql|pyodbc|cx_Oracle|lib(pq|mysqlclient|mariadb|odbc|clntsh))[.-][^!\n]*!'
    not_frames: '-packages/[^:\n]*:(_?connect|wait_conn|notifies)$'
blame: [client]
example:
  threads:
    - {wait: read, channel: socket, frames: ['socket.py:readinto', 'pymysql/connections.py:_read_bytes', './job.py:8:migrate']}
