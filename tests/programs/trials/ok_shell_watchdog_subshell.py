"""A script waits for a stuck probe, and gives it a deadline without timeout(1): `(sleep N; kill $probe) &`."""

import os
import sys

import stage

SCRIPT = """
"$1" -c 'import threading; threading.Event().wait()' &
probe=$!
(sleep "$2"; kill "$probe") &
wait "$probe"
test $? = 143
"""

stage.quiet()
os.execvp("sh", ["sh", "-c", SCRIPT, "sh", sys.executable, str(stage.QUIET_SECONDS)])
