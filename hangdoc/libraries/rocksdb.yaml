# The database that Aim keeps its runs in. Captured with Aim 3.29.
library: RocksDB
bystanders:
  - id: rocksdb-timer
    idle: waits to dump statistics
    wakes: native waits
    frames: '!rocksdb::Timer::Run\('
    wait: [futex]
    example:
      frames:
        - 'librocksdb.so!rocksdb::port::CondVar::TimedWait(unsigned long)'
        - 'librocksdb.so!rocksdb::Timer::Run()'
      timed: true
    counter_example: {frames: ['librocksdb.so!rocksdb::Timer::Run()'], wait: running}
