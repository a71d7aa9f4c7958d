library: duckdb
packages: [duckdb]
ways_round: {lock-cycle: 'Give a UDF, and each thread, its own connection.cursor().'}
