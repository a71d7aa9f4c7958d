"""A recursive query never ends and goes round the same few instructions, until a timer interrupts its connection."""

import sqlite3
import threading

import stage

ANCESTORS = """
WITH RECURSIVE ancestors(run) AS (
    SELECT 1 UNION ALL SELECT parent FROM runs JOIN ancestors USING (run)
)
SELECT max(run) FROM ancestors
"""

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE runs (run INTEGER PRIMARY KEY, parent INTEGER)")
database.execute("INSERT INTO runs VALUES (1, 2), (2, 1)")
threading.Timer(stage.QUIET_SECONDS, database.interrupt).start()
try:
    stage.quiet()
    database.execute(ANCESTORS).fetchone()
except sqlite3.OperationalError as error:
    assert "interrupted" in str(error)
