"""Start the job as its caller would have, apart from the hook."""

import errno
import fcntl
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress

from hangdoc.linux.access import needs_consent
from hangdoc.linux.system_calls import PR_SET_PTRACER, prctl
from hangdoc.model.errors import HangdocError

HOOK_FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "hook")
HOOK_PIPE_SIZE = 1 << 20
CANNOT_RUN, NOT_FOUND = 126, 127


class NotStarted(HangdocError):
    def __init__(self, program: str, number: int) -> None:
        self.status = NOT_FOUND if number == errno.ENOENT else CANNOT_RUN
        if number == errno.ENOENT and os.path.exists(program) and "/" in program:
            self.status, problem = CANNOT_RUN, "the interpreter on its first line does not exist"
        elif number == errno.ENOENT:
            problem = "no such file" if "/" in program else "command not found; check its spelling and the PATH"
        else:
            problem = "it is a folder" if os.path.isdir(program) else os.strerror(number).lower()
        if program.endswith(".py") and os.path.isfile(program):
            problem += f"; try `hangdoc run -- python {program}`"
        elif number == errno.EACCES and os.path.isfile(program):
            problem += "; make it executable with `chmod +x`"
        super().__init__(f"cannot run {program}: {problem}")


def open_hook_pipe() -> tuple[int, int]:
    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    with suppress(OSError):
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, HOOK_PIPE_SIZE)
    return reader, writer


def environment(hook_pipe: int | None, orders: int = 0) -> dict[bytes, bytes]:
    """Return the job's environment: the one that hangdoc was given, and the hook's variables if there is a pipe.

    `orders` is the descriptor of a file, through which the watcher tells the pytest plugin why a test is to fail.
    LC_CTYPE comes from /proc, because under a C locale Python adds it to its own environment.
    """
    variables = dict(os.environb)
    with suppress(OSError), open("/proc/self/environ", "rb") as original:
        given = dict(entry.partition(b"=")[::2] for entry in original.read().split(b"\0"))
        variables.pop(b"LC_CTYPE", None)
        variables |= {name: value for name, value in given.items() if name == b"LC_CTYPE"}
    if hook_pipe is None:
        variables.pop(b"HANGDOC_HOOK_PIPE", None)
        return variables
    numbers = (os.getpid(), hook_pipe, os.fstat(hook_pipe).st_ino, needs_consent(), orders)
    variables[b"HANGDOC_HOOK_PIPE"] = b"%d:%d:%d:%d:%d" % numbers
    variables[b"PYTHONPATH"] = b":".join(filter(None, (os.fsencode(HOOK_FOLDER), variables.get(b"PYTHONPATH"))))
    return variables


def start(command: list[str], variables: dict[bytes, bytes], mask: Iterable[int], prepare: Callable[[], None]) -> int:
    """Start the command and return its PID once it runs, or raise NotStarted."""
    reader, writer = os.pipe()
    launcher = os.getpid()
    pid = os.fork()
    if not pid:
        try:
            prepare()
            prctl(PR_SET_PTRACER, launcher)
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            _limit_memory(variables.get(b"HANGDOC_DATA_LIMIT", b""))
            _execute(command, variables)
        except OSError as error:
            os.write(writer, b"%d" % (error.errno or errno.EINVAL))
        except ValueError:
            os.write(writer, b"%d" % errno.ENOENT)
        finally:
            os._exit(CANNOT_RUN)
    os.close(writer)
    with open(reader, "rb") as failure:
        if code := failure.read():
            os.waitpid(pid, 0)
            raise NotStarted(command[0], int(code))
    return pid


def _limit_memory(size: bytes) -> None:
    if size.isdigit():
        from hangdoc.modes import memory_limit

        memory_limit.apply(min(int(size), memory_limit.LARGEST))


def _execute(command: list[str], variables: dict[bytes, bytes]) -> None:
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        if error.errno != errno.ENOEXEC or command[0].endswith(".py"):
            raise
    # A script without a #! line is a shell's, as for execvp(3).
    os.execve("/bin/sh", ["sh", "-c", '"$0" "$@"', *command], variables)
