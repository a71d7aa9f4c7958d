"""Run a program with the hook and without, and collect what the hook tells."""

import ast
import os
import subprocess
import textwrap
from typing import NamedTuple

from hangdoc.modes import launch
from tests.support.jobs import PATIENCE


class Outcome(NamedTuple):
    status: int
    output: str
    errors: str
    records: list

    def of(self, kind):
        return [record for record in self.records if record["kind"] == kind]


def execute(command, folder, hooked=True, variables=()):
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        try:
            environment = launch.environment(writer if hooked else None)
            for name, value in dict(variables).items():
                environment[name.encode()] = b":".join(filter(None, [environment.get(name.encode()), value.encode()]))
            options = {"capture_output": True, "text": True, "timeout": PATIENCE, "stdin": subprocess.DEVNULL}
            done = subprocess.run(command, env=environment, cwd=folder, **options)
        finally:
            os.close(writer)
        records = [ast.literal_eval(line.decode()) for line in pipe]
    return Outcome(done.returncode, done.stdout, done.stderr, records)


def unchanged(interpreter, source, folder, variables=()):
    """The outcome with the hook, which the job's user must be unable to tell from the one without."""
    (folder / "job.py").write_text(textwrap.dedent(source))
    plain, hooked = (execute([interpreter, "job.py"], folder, hooked, variables) for hooked in (False, True))
    assert hooked[:3] == plain[:3]
    return hooked
