"""Has a signal handler raise at each point inside the hook at which Python can run one, and prints what went wrong.

The handler of SIGINT returns an object that trips the signal again as it is freed. That happens after the handler's
frame has ended, so Python calls the handler once more at the very next point, and it steps through the hook.
"""

import _thread
import functools
import gc
import os
import posix
import signal
import sys
import threading
import warnings


class Trip:
    __del__ = staticmethod(_thread.interrupt_main)


class Deadline(Exception):
    pass


class Stepper:
    """Raises at the first point of the hook that it has not raised at before."""

    def __init__(self, error, functions=None):
        self.error, self.functions = error, functions
        self.tried, self.point, self.active = set(), None, False

    def step(self, frame, reset=False):
        if not self.active:
            return None
        code = frame.f_code
        point = (code.co_name, frame.f_lineno, frame.f_lasti)
        wanted = "_hangdoc_" in code.co_filename and (not self.functions or code.co_name in self.functions)
        if not wanted or point[: 2 if self.functions else 3] in self.tried:
            return Trip()
        self.tried.add(point[: 2 if self.functions else 3])
        self.point, self.active = point, False
        if reset:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise self.error

    def method(self, number, frame):
        del number, frame
        return self.step(sys._getframe(1), reset=True)

    def __call__(self, *arguments):
        del arguments
        return self.step(sys._getframe(1), reset=True)

    def handler(self, kind):
        def function(number, frame):
            return self.step(frame)

        def forgetful(*arguments, **options):
            del arguments
            return self.step(sys._getframe(1), reset=True)

        return {
            "function": function,
            "lambda": lambda *arguments: self.step(arguments[1]),
            "resetting": forgetful,
            "method": self.method,
            "partial": functools.partial(forgetful, 1, key=2),
            "object": self,
            "wrapped in C": functools.lru_cache(maxsize=0)(function),
        }[kind]

    def arrives(self, kind, call):
        """Make the call while stepping, and tell whether the handler's exception came out of it."""
        self.point = None
        signal.signal(signal.SIGINT, self.handler(kind))
        try:
            self.active = True
            Trip()
            call()
        except BaseException as error:
            self.active = False
            if self.point is None:
                raise
            return self.error in (type(error), type(error.__cause__))
        finally:
            self.active = False
        return False


def killed_child():
    pid = posix.fork()
    if not pid:
        posix.kill(posix.getpid(), signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    return pid


def waitpid(attempt):
    """The status may be lost only as the real call or its wrapper returns, where it is lost without the hook too."""
    pid, results = killed_child(), []
    attempt(lambda: results.append(os.waitpid(pid, os.WNOHANG)))
    try:
        assert (results or [os.waitpid(pid, 0)]) == [(pid, signal.SIGKILL)]
    except ChildProcessError:
        return "status"


def kill(attempt):
    pid = killed_child()
    attempt(lambda: os.kill(pid, signal.SIGKILL))
    posix.waitpid(pid, 0)


def fork(attempt):
    attempt(lambda: os.fork() or posix._exit(0))


def leave(error):
    try:
        raise error
    except Exception:
        try:
            sys.exit(1)
        except SystemExit as leaving:
            if leaving.code != 1:
                raise


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


def exit(attempt):
    attempt(lambda: leave(Unprintable()))


def listing(attempt):
    attempt(lambda: leave(MemoryError()))


def excepthook(attempt):
    attempt(lambda: sys.excepthook(SystemExit, SystemExit(), None))


def explore(scenario, kind, error, functions=None):
    stepper, open_files, lost_statuses = Stepper(error, functions), os.listdir("/proc/self/fd"), 0

    def attempt(call):
        parent = os.getpid()
        arrived = stepper.arrives(kind, call)
        if os.getpid() != parent:
            posix._exit(0)
        if stepper.point and not arrived:
            print("lost", error.__name__, "of", kind, "at", stepper.point)

    while True:
        lost_statuses += scenario(attempt) == "status"
        if not stepper.point:
            break
    if lost_statuses > 2:
        print("lost", lost_statuses, "statuses")
    gc.collect()
    if os.listdir("/proc/self/fd") != open_files:
        print("left a file open")
    assert stepper.tried


def in_child(error):
    """Each child steps through the rest of the fork, and says through a pipe where it raised and what came of it."""
    stepper = Stepper(error)
    os.register_at_fork(after_in_child=Trip)
    signal.signal(signal.SIGINT, stepper.handler("resetting"))
    while True:
        reader, writer = os.pipe()
        stepper.active = False
        os.register_at_fork(after_in_child=functools.partial(setattr, stepper, "active", True))
        try:
            pid, arrived = os.fork(), False
        except error:
            pid, arrived = 0, True
        stepper.active = False
        if not pid:
            os.write(writer, repr((stepper.point, arrived)).encode())
            posix._exit(0)
        os.close(writer)
        with open(reader) as pipe:
            point, arrived = eval(pipe.read())
        if not point:
            assert stepper.tried
            return
        stepper.tried.add(point)
        if not arrived:
            print("lost at", point)


KINDS = ["function", "lambda", "resetting", "method", "partial", "object", "wrapped in C"]
ERRORS = [TimeoutError, ValueError, Deadline, MemoryError, RecursionError, KeyboardInterrupt, SystemExit, StopIteration]
KEPT = bytes(2 << 20)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    gc.disable()  # Python discards what a handler raises in a finaliser.
    name = sys.argv[1]
    if name == "in_child":
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        in_child(TimeoutError)
    elif name == "listing":
        explore(listing, "resetting", TimeoutError, ("_attributes", "_own_figures", "_bytes", "_attempt"))
    elif name == "excepthook":
        # The real one runs signal handlers too, and discards what they raise.
        explore(excepthook, "resetting", TimeoutError, ("quietly", "_uncaught", "_callers", "_hide_own_frames"))
    else:
        for kind, error in zip([*KINDS, "function"], ERRORS):
            explore(globals()[name], kind, error)
        for kind in KINDS[1:]:
            explore(globals()[name], kind, TimeoutError)
    print("done")
