"""Read the records that the hook writes from inside the job. The job can write anything to that pipe."""

import ast
import os
from contextlib import suppress

import msgspec

from hangdoc.capture.test_runs import NOT_A_LITERAL, Runs
from hangdoc.model.look import HookRecord
from hangdoc.model.memory import Listing

LONGEST_RECORD = 4096
AT_ONCE = 1 << 20


class HookPipe:
    def __init__(self, fd: int, runs: Runs) -> None:
        """`runs` is told of each process that announces pytest."""
        self._fd, self._runs = fd, runs
        self._unfinished = b""
        self._variables: list[tuple[str, str]] = []

    def take_variables(self) -> list[tuple[str, str]]:
        variables, self._variables = self._variables, []
        return variables

    def read(self) -> list[HookRecord | Listing]:
        """Return the records that are new, without waiting. A line that is not a record is dropped."""
        try:
            data = os.read(self._fd, AT_ONCE)
        except BlockingIOError:
            return []
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[:LONGEST_RECORD]
        found: list[HookRecord | Listing] = []
        for line in lines:
            with suppress(*NOT_A_LITERAL):
                fields = msgspec.convert(ast.literal_eval(line[:LONGEST_RECORD].decode()), dict[str, object])
                if fields.get("kind") == "listing":
                    found.append(msgspec.convert(fields, Listing))
                elif fields.get("kind") == "variables":
                    self._variables += msgspec.convert(fields.get("values"), list[tuple[str, str]])
                elif fields.get("kind") == "tests":
                    pid, address = msgspec.convert((fields.get("pid"), fields.get("address")), tuple[int, int])
                    self._runs.headers[pid] = address
                else:
                    found.append(msgspec.convert(fields, HookRecord))
        return found
