"""A script waits for grep, which waits for `tail -f`, which follows the log of a server that is slow to start."""

import os
import sys

import stage

SCRIPT = """
: > server.log
"$1" -c "import time; time.sleep($2); print('model loaded')" >> server.log &
exec 3< <(exec tail -f server.log)
follower=$!
grep -q 'model loaded' <&3 || exit 1
kill "$follower" 2> /dev/null
exit 0
"""

stage.quiet()
os.execvp("bash", ["bash", "-c", SCRIPT, "bash", sys.executable, str(stage.QUIET_SECONDS)])
