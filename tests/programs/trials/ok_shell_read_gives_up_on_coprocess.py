"""Bash and its coprocess each read from the other, which is a ring of pipes, but bash reads with `-t`."""

import os
import sys

import stage

SCRIPT = """
coproc model { "$1" -c 'import sys; sys.stdin.read()'; }
read -r -t "$2" banner <&"${model[0]}"
test $? -gt 128 || exit 1
requests=${model[1]}
exec {requests}>&-
wait
"""

stage.quiet()
os.execvp("bash", ["bash", "-c", SCRIPT, "bash", sys.executable, str(stage.QUIET_SECONDS)])
