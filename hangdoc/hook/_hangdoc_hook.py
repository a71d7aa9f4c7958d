"""Runs inside the job, on Python 3.6 or later: lets hangdoc trace it, and records what no snapshot can recover.

It starts no thread and imports no framework. Its own failures never reach the job, and what the job's signal handlers
raise always does. Each record is one line, written to a pipe of `hangdoc run` in one piece and without waiting.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import os
import posix  # The job's tests may replace the functions of `os`.
import sys
from _functools import partial  # type: ignore[import-not-found]
from _signal import NSIG, SIG_DFL, SIGALRM, getsignal
from _weakref import ref
from io import FileIO
from itertools import starmap
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType, TracebackType
    from typing import Any

VARIABLE = "HANGDOC_HOOK_PIPE"
LIMIT_VARIABLE = "HANGDOC_DATA_LIMIT"
LISTING = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_hangdoc_listing.py")
PLUGIN = "_hangdoc_pytest"
PR_SET_PTRACER = 0x59616D61
ATOMIC_WRITE = 4096
MOST_FRAMES = 12
LONGEST_CHAIN = 8
SIGNS_OF_MEMORY = ("emory", "OOM", "ResourceExhausted", "RESOURCE_EXHAUSTED", "alloc", "ALLOC", "Dst tensor")
SIGNS_OF_SHORTAGE = ("memoryerror", "exhausted", "out of memory", "out_of_memory", "allocat", "_alloc", "dst tensor")
SIGNS_OF_SECRETS = (
    "KEY",
    "TOKEN",
    "SECRET",
    "PASS",
    "PW",
    "AUTH",
    "CREDENTIAL",
    "COOKIE",
    "WEBHOOK",
    "DSN",
    "JWT",
    "SAS",
    "PAT",
)
MOST_OF_A_VALUE = 2000
FRAMEWORKS = ("tensorflow", "torch", "jax")
MOST_THREAD_LISTINGS = 3
MOST_DEAD_THREADS, MOST_HELD, LONGEST_COLLECTION, MOST_DESCRIPTORS = 8, 500, 100, 1 << 16
SCRIPT = ("<module>", "_run_module_as_main")
# The modules `inspect` and `types` have these, but would take longer to load than the hook.
CO_VARARGS = 0x04
# The opcodes RETURN_VALUE and, in 3.12 and 3.13, RETURN_CONST. Importing `opcode` at exit could fail or take locks.
RETURNS = {12: (83, 121), 13: (36, 103), 14: (35,), 15: (33,)}.get(
    sys.version_info[1], (83,) if sys.version_info < (3, 12) else ()
)
FUNCTION, METHOD, BUILT_IN = type(lambda: None), type((lambda _: None).__get__(0)), type(len)

DEAD_THREADS: "list[tuple[str, list[tuple[CodeType, str]], list[Any]]]" = []
"""For each of the latest threads that died: its name, each frame's code with the address of its globals, and weak
references to what it held. hangdoc reads this from outside, to learn whether such a thread could have ended a wait."""

FAILED_TASKS: "list[tuple[str, list[tuple[CodeType, str]], list[Any]]]" = []
"""The same for the latest tasks of pools that failed. In the place of a name is the `ascii` of a dict of facts."""

_GLOBALS = globals()
_failed_at: "dict[object, float]" = {}
"""When a task last failed at each place."""
_watched_methods: "set[str]" = set()
_handler_code: "set[CodeType]" = set()
"""The code of every signal handler seen so far. A handler may have replaced itself by the time that it raises."""


def quietly(function: "Callable[..., object] | None", args: "tuple[Any, ...]" = (), strict: bool = False) -> None:
    """Call a function of the hook's and drop its failures, but raise what a signal handler of the job raises in it.

    `strict` is for a function that can fail only through a system call, or for lack of memory or of stack.
    """
    try:
        if function and _GLOBALS:  # Late in its shutdown, Python sets a module's globals to None.
            _note_signal_handlers()
            try:
                function(*args)
            except Exception as error:
                if raised_by_job(error, strict):
                    raise
    except (MemoryError, RecursionError) as error:
        # There may be no room for another call, so this looks only at where the error was raised.
        step = error.__traceback__
        while step and step.tb_next:
            step = step.tb_next
        if step and step.tb_frame.f_globals is not _GLOBALS:
            del step  # It leads back to this frame, and the cycle would keep the job's frames alive.
            raise


def raised_by_job(error: BaseException, strict: bool = False) -> bool:
    """Tell whether an exception that the hook has caught came from a signal handler of the job.

    Python runs a handler between any two instructions, so the type says nothing, but the traceback has the handler's
    frame. A handler that is not written in Python leaves no frame, and only `strict` (see `quietly`) can tell it.
    """
    if type(error) is RuntimeError and isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # Python has replaced it on its way out of a generator.
    only_own_frames = True
    step = error.__traceback__
    while step and step.tb_next:
        caller, step = step.tb_frame, step.tb_next
        if step.tb_frame.f_globals is not _GLOBALS:
            only_own_frames = False
            if step.tb_frame.f_code in _handler_code or _was_passed(caller, step.tb_frame):
                return True
    if isinstance(error, (MemoryError, RecursionError)) or (isinstance(error, OSError) and error.errno):
        return False
    return strict and only_own_frames


def _was_passed(caller: "FrameType", frame: "FrameType") -> bool:
    """Tell whether a frame has its caller's frame among its arguments, as that of a signal handler does."""
    code, values = frame.f_code, frame.f_locals
    arguments = list(map(values.get, code.co_varnames[: code.co_argcount]))
    if code.co_flags & CO_VARARGS:
        rest = values.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        if type(rest) is tuple:
            arguments += rest
    return id(caller) in map(id, arguments)


def _note_signal_handlers() -> None:
    """Add to `_handler_code` the Python function that each of the present handlers begins with."""
    handlers: list[Any] = list(filter(callable, map(getsignal, range(1, NSIG))))
    for handler in handlers:
        for _ in range(LONGEST_CHAIN):
            kind = type(handler)
            if kind is FUNCTION:
                _handler_code.add(handler.__code__)
            if kind is FUNCTION or kind is BUILT_IN:
                break
            if kind is METHOD:
                handler = handler.__func__
            elif kind.__call__ is partial.__call__:
                handler = handler.func
            else:
                handler = kind.__call__


class _Watched:
    """Replaces a built-in function, and calls `before` with its arguments and `after` with its result.

    Like a built-in function, it does not bind as a method, and it pickles by name. `strict` is as for `quietly`.
    """

    # A finaliser may call it when the module's globals are gone.
    _quietly, _starmap = staticmethod(quietly), starmap
    is_muted = False
    """While this is true, `before` is not called."""

    def __init__(
        self, module: "Any", name: str, before: "Any" = None, after: "Any" = None, strict: bool = False
    ) -> None:
        self.__wrapped__, self._before, self._after, self._strict = getattr(module, name), before, after, strict
        self.__module__, self.__name__, self.__qualname__ = module.__name__, name, name
        self.__doc__ = getattr(self.__wrapped__, "__doc__", None)
        setattr(module, name, self)

    def __call__(self, *args: "Any", **options: "Any") -> "Any":
        if not self.is_muted:
            self._quietly(self._before, args, self._strict)
        try:
            result = self.__wrapped__(*args, **options)
        except BaseException as error:
            # From Python 3.11 on, this keeps the present frame out of the traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        self._quietly(self._after, (result,), self._strict)
        return result

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


class _WatchedWait(_Watched):
    """Replaces `os.waitpid`, and calls `after` for each status other than 0.

    If a signal handler raises once the child is reaped, the next wait for that child returns its status, as if the
    signal had come just before the call. `subprocess` would take a lost status for success.
    """

    def __init__(self, after: "Callable[[tuple[int, int]], None]") -> None:
        self._unclaimed: dict[tuple[int, int], tuple[int, int]] = {}
        """The first argument of each interrupted wait and the status that it got, by the PIDs of parent and child."""
        super().__init__(os, "waitpid", after=after)

    def __call__(self, *args: "Any", **options: "Any") -> "Any":
        result = None
        try:
            if self._unclaimed and args:
                result = self._claim(args[0])
            if result is None:
                result = self.__wrapped__(*args, **options)
            if result[1]:
                self._quietly(self._after, (result,), strict=True)
            return result
        except BaseException as error:
            if result and result[0] and args:
                self._unclaimed[posix.getpid(), result[0]] = args[0], result[1]
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    def _claim(self, wanted: int) -> "tuple[int, int] | None":
        for (parent, pid), (asked, status) in list(self._unclaimed.items()):
            if parent == posix.getpid() and wanted in (pid, asked, -1):
                reused = posix.access(f"/proc/{pid}", posix.F_OK)
                if self._unclaimed.pop((parent, pid), None) and not reused:
                    return pid, status
        return None


class _WatchedFork(_Watched):
    """Replaces `os.fork` or `os.forkpty`, and calls `before` in the parent and `after` in the child.

    `os.register_at_fork` will not do, since CPython discards what a signal handler raises in its callbacks. The three
    steps are chained by iterators so that no frame of the hook's is on the stack during the fork: Python's warning
    about a fork among threads names the innermost frame, which must be the job's.
    """

    @property
    def __call__(self) -> "Callable[[], Any]":
        return map(self._finish, self._starmap(self.__wrapped__, map(self._prepare, [None]))).__next__

    def _prepare(self, _: None) -> "tuple[()]":
        self._quietly(self._before, strict=True)
        return ()

    def _finish(self, result: "Any") -> "Any":
        pid = result[0] if isinstance(result, tuple) else result
        if pid == 0:
            self._quietly(self._after)
        return result


def _callers() -> "list[FrameType]":
    """Return the frames of this thread that are not the hook's, innermost first."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals is not _GLOBALS:
            frames.append(frame)
        frame = frame.f_back
    return frames


def _script_frame() -> "FrameType | None":
    """Return this thread's outermost frame, or in a worker of `multiprocessing` that of its `run`."""
    script = None
    for frame in _callers():
        if frame.f_code.co_name == "_bootstrap" and frame.f_code.co_filename.endswith("multiprocessing/process.py"):
            break
        script = frame
    return script


def _has_returned(frame: "FrameType") -> bool:
    """Tell whether a frame that has finished did so by returning, and not through an exception."""
    return frame.f_code.co_code[frame.f_lasti] in RETURNS


def _places(frames: "list[tuple[FrameType, int]]") -> "list[tuple[str, str, int]]":
    """Return the function, file and line of each frame. Where there are too many, those of libraries are left out."""
    places = [(frame.f_code.co_name[:80], frame.f_code.co_filename[-200:], line or 0) for frame, line in frames]
    if len(places) > MOST_FRAMES:
        places[1:] = [place for place in places[1:] if "-packages/" not in place[1] and "/lib/python" not in place[1]]
    return places[: MOST_FRAMES - 1] + places[MOST_FRAMES - 1 :][-1:]


def _here() -> "list[tuple[str, str, int]]":
    return _places([(frame, frame.f_lineno) for frame in _callers()])


def _raised_at(traceback: "TracebackType | None") -> "list[tuple[str, str, int]]":
    frames = []
    while traceback:
        frames.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    return _places(frames[::-1])


def _note_remains(notes: "list[Any]", name: str, traceback: "TracebackType | None") -> None:
    """Add to DEAD_THREADS or FAILED_TASKS. That keeps none of the job's objects alive, and runs none of its code."""
    frames = []
    while traceback:
        frames.append(traceback.tb_frame)
        traceback = traceback.tb_next
    frames = frames[:MOST_FRAMES] + frames[MOST_FRAMES:][-MOST_FRAMES:]
    held = [value for frame in frames if frame.f_locals is not frame.f_globals for value in frame.f_locals.values()]
    referents, collections = __import__("gc").get_referents, (list, tuple, dict, set, __import__("_collections").deque)
    for value in held:
        kind = type(value)
        if len(held) > MOST_HELD or issubclass(kind, (type, type(sys), BaseException)):
            continue
        base = next((each for each in collections if issubclass(kind, each)), None)
        if kind is FUNCTION:
            held += value.__closure__ or ()
        elif not base or base.__len__(value) <= LONGEST_COLLECTION:
            held += referents(value)[:LONGEST_COLLECTION]
    weak = [ref(value) for value in held if type(value).__weakrefoffset__ and not issubclass(type(value), type)]
    descriptors = [value for value in held if type(value) is int and 0 <= value < MOST_DESCRIPTORS]
    code = [(frame.f_code, str(id(frame.f_globals))) for frame in frames]
    notes.append((name, code, [*weak, *descriptors]))
    del notes[:-MOST_DEAD_THREADS]


def _note_failed_task(error: BaseException, traceback: "TracebackType | None") -> None:
    """Add to FAILED_TASKS, unless a task has failed in the same place within the last second."""
    traceback = traceback and traceback.tb_next  # The first frame is the pool's own.
    frames, now = _raised_at(traceback), monotonic()
    place = (type(error).__name__, *frames[:1])
    if now - _failed_at.get(place, -1.0) < 1:
        return
    if len(_failed_at) > LONGEST_COLLECTION:
        _failed_at.clear()
    _failed_at[place] = now
    facts: dict[str, Any] = {"name": type(error).__name__[:80], "frames": frames, "at": now}
    if isinstance(error, OSError) and type(error.errno) is int:
        facts["errno"] = error.errno
    if type(error.__cause__).__name__ in ("RemoteTraceback", "_RemoteTraceback"):
        facts["remote"] = vars(error.__cause__)["tb"][-ATOMIC_WRITE:]
    _note_remains(FAILED_TASKS, ascii(facts), traceback)


def _watch_pools() -> None:
    """Arrange to hear of the errors that the pools which are loaded by now keep in a future or a result.

    An error is delivered before it is noted, since a delay would let the job's other threads overtake it. Its traceback
    is taken first, as that grows when they raise it.
    """
    future = getattr(sys.modules.get("concurrent.futures._base"), "Future", None)
    result = getattr(sys.modules.get("multiprocessing.pool"), "ApplyResult", None)
    if future and "set_exception" not in _watched_methods:
        set_exception = future.set_exception

        def watched_set_exception(self: "Any", exception: "Any") -> "Any":
            traceback = getattr(exception, "__traceback__", None)
            answer = set_exception(self, exception)
            quietly(_future_failed, (exception, traceback))
            return answer

        _replace_method(future, set_exception, watched_set_exception)
    if result and "_set" not in _watched_methods:
        set_result = result._set

        def watched_set(self: "Any", i: "Any", obj: "Any") -> "Any":
            if obj[0]:
                return set_result(self, i, obj)
            traceback = getattr(obj[1], "__traceback__", None)
            answer = set_result(self, i, obj)
            quietly(_note_failed_task, (obj[1], traceback))
            return answer

        _replace_method(result, set_result, watched_set)


def _future_failed(error: BaseException, traceback: "TracebackType | None") -> None:
    # Code that fails a future of its own has seen the error.
    if "/concurrent/futures/" in _callers()[0].f_code.co_filename:
        _note_failed_task(error, traceback)


def _replace_method(owner: type, original: "Any", watched: "Any") -> None:
    """Put a plain function in a method's place, so that it binds and is mocked as the original is."""
    if type(original) is FUNCTION and original.__module__ == owner.__module__:
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(watched, name, getattr(original, name))
        watched.__wrapped__ = original
        _watched_methods.add(original.__name__)
        setattr(owner, original.__name__, watched)


def _hide_own_frames(traceback: "TracebackType | None") -> None:
    while traceback and traceback.tb_next:
        if traceback.tb_next.tb_frame.f_globals is _GLOBALS:
            traceback.tb_next = traceback.tb_next.tb_next
        else:
            traceback = traceback.tb_next


def _fatal_error() -> "BaseException | None":
    """Return the exception that ended the script, if one did.

    Test runners and prompts also put errors in `sys.last_value`, but they catch them below the outermost frame.
    """
    traceback = getattr(sys, "last_traceback", None)
    outermost = traceback and not traceback.tb_frame.f_back and traceback.tb_frame.f_code.co_name in SCRIPT
    return getattr(sys, "last_value", None) if outermost else None


def _text(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception as failure:
        if raised_by_job(failure):
            raise
        return type(error).__name__


def _failure_in(error: "BaseException | None") -> "BaseException | None":
    """Return the first exception in the error's chain that may be about memory."""
    for _ in range(LONGEST_CHAIN):
        if error is None or isinstance(error, MemoryError) or any(map(_text(error).__contains__, SIGNS_OF_MEMORY)):
            return error
        error = error.__cause__ if error.__cause__ is not None else error.__context__
    return None


def describe(error: "BaseException | None") -> "dict[str, Any]":
    """Return an error's type and where it was raised, and its text only if that may be about memory."""
    if error is None:
        return {}
    facts: dict[str, Any] = {"text": type(error).__name__, "frames": _raised_at(error.__traceback__)}
    failure = _failure_in(error)
    if failure is not None:
        text = _text(failure)
        facts["failure"] = text if len(text) < 1600 else f"{text[:300]}\n{text[-1300:]}"
        facts["frames"] = _raised_at(failure.__traceback__) or facts["frames"]
    return facts


def is_shortage(error: "BaseException | None") -> bool:
    text = describe(error).get("failure", "").lower()
    return isinstance(error, MemoryError) or any(map(text.__contains__, SIGNS_OF_SHORTAGE))


class Unlimited:
    """Lifts the limit on memory for a while, since the job may have used all of it."""

    def __enter__(self) -> "int | None":
        self._resource = resource = __import__("resource")
        self._limits: tuple[int, int] = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (self._limits[1], self._limits[1]))
        return None if self._limits[0] == resource.RLIM_INFINITY else self._limits[0]

    def __exit__(self, *_: object) -> None:
        self._resource.setrlimit(self._resource.RLIMIT_DATA, self._limits)


def _take_listing(error: "BaseException | None") -> "dict[str, Any]":
    with Unlimited() as limit, open(LISTING, "rb") as source:
        module: dict[str, Any] = {"__name__": "_hangdoc_listing", "raised_by_job": raised_by_job}
        exec(compile(source.read(), LISTING, "exec"), module)
        return dict(module["take"](error), limit_bytes=limit)


class _PytestFinder:
    """Finds no module, but makes hangdoc's plugin one of pytest's own as pytest is imported.

    PYTEST_PLUGINS would not do: it would break any pytest that inherits it and has no hook to supply the plugin.
    """

    _quietly = staticmethod(quietly)  # A finaliser may import when the module's globals are gone.

    def __init__(self, hook: "Hook") -> None:
        self._hook = hook

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname.startswith("_pytest."):
            self._quietly(self._add_plugin)

    def _add_plugin(self) -> None:
        config: Any = sys.modules.get("_pytest.config")
        if PLUGIN not in getattr(config, "default_plugins", [PLUGIN]):
            util = __import__("importlib.util").util
            spec = util.spec_from_file_location(PLUGIN, os.path.join(os.path.dirname(LISTING), PLUGIN + ".py"))
            plugin = util.module_from_spec(spec)
            spec.loader.exec_module(plugin)
            plugin.HOOK, sys.modules[PLUGIN] = self._hook, plugin
            config.default_plugins += (PLUGIN,)
            _Watched(_signal, "signal", after=plugin.after_new_handler)


class Hook:
    def __init__(self, launcher: int, fd: int, inode: int, yama: int, orders: int = 0) -> None:
        """`fd` is the launcher's descriptor of the pipe, and `orders` that of the file for the pytest plugin."""
        self._launcher, self._pipe, self._inode = launcher, f"/proc/{launcher}/fd/{fd}", inode
        self._orders = orders and f"/proc/{launcher}/fd/{orders}"
        self._prctl: Any = None
        if yama:
            quietly(lambda: setattr(self, "_prctl", __import__("ctypes").CDLL(None).prctl))
        self._threads_at_fork = 1
        self._main_thread = _thread.get_ident()
        self._told_of_exception = self._failing_exit = False
        self._listings = 0
        self._variables = set(posix.environ.items())  # `os.environ` keeps its values there.
        self._script: FrameType | None = None
        """The script's outermost frame, from a failing exit until the interpreter shuts down."""

    def record(self, kind: str, **facts: "Any") -> None:
        facts.setdefault("pid", posix.getpid())
        line = ascii(dict(facts, kind=kind))
        while len(line) >= ATOMIC_WRITE:
            longest = max(("frames", "failure", "largest", "totals"), key=lambda key: len(ascii(facts.get(key, ""))))
            if not facts.get(longest):
                return
            facts[longest] = facts[longest][: len(facts[longest]) // 2]
            line = ascii(dict(facts, kind=kind))
        # Once `hangdoc run` has ended, its PID may be another program's.
        if posix.stat(self._pipe).st_ino == self._inode:
            # `map` hands the descriptor to its owner before a signal handler can raise and leave it open.
            descriptors = map(posix.open, [self._pipe], [posix.O_WRONLY | posix.O_NONBLOCK])
            with next(map(FileIO, descriptors, ["w"])) as pipe:
                pipe.write(line.encode() + b"\n")

    def announce_tests(self, address: int) -> None:
        quietly(lambda: self.record("tests", address=address))

    def read_orders(self) -> bytes:
        if not self._orders or not posix.stat(self._orders).st_size or posix.stat(self._pipe).st_ino != self._inode:
            return b""
        with FileIO(self._orders) as orders:
            return orders.readall()

    def list_memory(self, error: "BaseException | None") -> "dict[str, Any]":
        self._listings += 1
        listing = dict(_take_listing(error), pid=os.getpid(), at_exit=error is None)
        quietly(lambda: self.record("listing", **listing))
        return listing

    def install(self) -> None:
        self._allow_tracing()
        if LIMIT_VARIABLE in os.environ:
            quietly(__import__, ("resource",))  # There may be no room to load it when it is needed.
        # Libraries compare the two to learn whether the user has set a hook.
        untouched = sys.excepthook is sys.__excepthook__
        _Watched(sys, "excepthook", self._uncaught)
        if untouched:
            sys.__excepthook__ = sys.excepthook
        if hasattr(sys, "unraisablehook") and sys.unraisablehook is sys.__unraisablehook__:
            sys.__unraisablehook__ = _Watched(sys, "unraisablehook", self._unraisable)
        self.exit = _Watched(sys, "exit", self._exit)
        _Watched(os, "_exit", self._exit_at_once)
        _Watched(os, "kill", self._kill, strict=True)
        _Watched(_signal, "alarm", self._alarm, strict=True)
        _Watched(_signal, "setitimer", self._timer, strict=True)
        inherited = _signal.getitimer(_signal.ITIMER_REAL)[0]
        if inherited:
            quietly(self._alarm, (inherited,))
        _WatchedWait(self._reaped)
        for name in ("fork", "forkpty"):
            _WatchedFork(os, name, self._count_threads, self._forked)
        quitter = getattr(sys.modules.get("_sitebuiltins"), "Quitter", None)
        if quitter:
            self._watch_quitter(quitter)
        if self._prctl and hasattr(os, "register_at_fork"):
            # This serves forks made by C code too. It runs no Python code, so no signal handler can run in it.
            os.register_at_fork(after_in_child=partial(self._prctl, PR_SET_PTRACER, self._launcher, 0, 0, 0))
        __import__("atexit").register(quietly, self._shutting_down)
        if self._orders:
            sys.meta_path.insert(0, _PytestFinder(self))
        if "--multiprocessing-fork" in getattr(sys, "argv", ()):
            self._watch_worker()
        if "threading" in sys.modules or sys.hexversion < 0x03090000:
            self._watch_threads(__import__("threading"))
        else:
            # `threading` calls this as its import ends, so a job without threads is spared that import.
            _Watched(_thread, "get_native_id", self._threading_loads)

    def _watch_quitter(self, quitter: "Any") -> None:
        """Watch the class of the built-in `exit` and `quit`."""
        original = quitter.__call__

        def call(instance: object, code: object = None) -> None:
            quietly(self._exit, (code,))
            original(instance, code)

        quitter.__call__ = call

    def _watch_worker(self) -> None:
        """Watch `traceback.print_exc`, with which `multiprocessing` prints a worker's uncaught exception."""
        traceback = __import__("traceback")
        if not isinstance(traceback.print_exc, _Watched):
            _Watched(traceback, "print_exc", lambda *_: self._worker_failed())

    def _worker_failed(self) -> None:
        if _callers()[0].f_code.co_filename.endswith("multiprocessing/process.py"):
            self._script_failed(sys.exc_info()[1])

    def _threading_loads(self) -> None:
        threading: Any = sys.modules["threading"]
        if isinstance(_thread.get_native_id, _Watched) and hasattr(threading, "_register_atexit"):
            _thread.get_native_id = threading.get_native_id = _thread.get_native_id.__wrapped__
            self._watch_threads(threading)

    def _watch_threads(self, threading: "Any") -> None:
        """Arrange to hear of a thread's uncaught exception, and of the main thread's end.

        The job may replace `threading.excepthook`, so the hook goes in below it. The job may hang in the wait for its
        other threads, so the hook runs before that.
        """
        make = getattr(threading, "_make_invoke_excepthook", None)
        if make:
            # This is called for each new thread, and every pool makes one before it runs a task.
            threading._make_invoke_excepthook = self._first(
                _watch_pools, lambda: self._first(self._thread_died, make())
            )
        else:
            _Watched(threading, "_format_exc", self._thread_died)
        if hasattr(threading, "_register_atexit"):
            threading._register_atexit(quietly, self._shutting_down)
        else:
            main = threading.main_thread()
            main._stop = self._first(self._shutting_down, main._stop)

    @staticmethod
    def _first(ours: "Callable[[], None]", theirs: "Any") -> "Any":
        """Return a function that calls `ours` quietly and then `theirs`."""

        def both(*args: "Any") -> "Any":
            quietly(ours)
            return theirs(*args)

        return both

    def _allow_tracing(self) -> None:
        if self._prctl:
            self._prctl(PR_SET_PTRACER, self._launcher, 0, 0, 0)

    def _is_leaving(self) -> bool:
        interactive = hasattr(sys, "ps1") or sys.flags.inspect
        return _thread.get_ident() == self._main_thread and not interactive

    def _uncaught(self, kind: object, error: BaseException, traceback: "TracebackType | None") -> None:
        quietly(_hide_own_frames, (traceback,))
        # A program may call the hook itself, to print an error that it then goes on from. A greenlet's stack does not
        # show the script, but only Python sets `last_value` first.
        callers = _callers()
        in_script = callers and callers[-1].f_code.co_name in SCRIPT
        if not in_script and getattr(sys, "last_value", None) is error:
            self._script_failed(error)

    def _script_failed(self, error: "BaseException | None") -> None:
        if error is not None and self._is_leaving() and not self._told_of_exception:
            self._told_of_exception = True
            self._tell("exception", error)

    def _tell(self, kind: str, error: "BaseException | None", may_list: bool = True, **facts: "Any") -> None:
        if error is not None or facts.get("status"):
            quietly(self._tell_variables)
        quietly(lambda: self.record(kind, **dict(describe(error), **facts)))
        if may_list and is_shortage(error):
            self.list_memory(error)

    def _tell_variables(self) -> None:
        """Tell of the secrets that the job has put in its environment, so that they can be redacted once it is gone."""
        known, self._variables = self._variables, set(posix.environ.items())
        for pair in self._variables - known:
            name, value = (each[:MOST_OF_A_VALUE].decode(errors="replace") for each in pair)
            if any(map(name.upper().__contains__, SIGNS_OF_SECRETS)):
                self.record("variables", values=[(name, value)])

    def _shutting_down(self) -> None:
        self._script_failed(_fatal_error())
        if self._failing_exit and self._is_leaving():
            self._failing_exit, script, self._script = False, self._script, None
            if script and _has_returned(script):
                self.record("exit", status=0)  # The script caught its SystemExit, and ran to its end.
            else:
                self.record("shutdown")

    def _thread_died(self) -> None:
        error = sys.exc_info()[1]
        if error is not None and not isinstance(error, SystemExit):
            quietly(_hide_own_frames, (error.__traceback__,))
            name = sys.modules["threading"].current_thread().name[:80]
            self._tell_of_death(name, error, error.__traceback__ and error.__traceback__.tb_next)

    def _unraisable(self, details: "Any") -> None:
        """Hear of the death of a thread that `threading` did not start."""
        if "in thread started by" in (details.err_msg or "") and details.exc_value is not None:
            self._tell_of_death(str(_thread.get_ident()), details.exc_value, details.exc_traceback)

    def _tell_of_death(self, name: str, error: BaseException, traceback: "TracebackType | None") -> None:
        quietly(_note_remains, (DEAD_THREADS, name, traceback))
        self._tell("thread-exception", error, self._listings < MOST_THREAD_LISTINGS, thread=name)

    def _exit(self, code: object = None) -> None:
        self._script_failed(_fatal_error())
        if self._is_leaving():
            status = 0 if code is None else int(code) & 0xFF if isinstance(code, int) else 1
            error = sys.exc_info()[1]
            where = {} if is_shortage(error) else {"frames": _here()}
            self._failing_exit, self._script = bool(status), _script_frame() if status else None
            self._tell("exit", error, bool(status), status=status, **where)
            # Once its `except` block is over, a failure leaves no trace here; the watcher knows from the job's output.
            if status and error is None and not self._listings and sys.modules.keys() & FRAMEWORKS:
                self.list_memory(None)
            # SystemExit can be caught; this shows that it was not. The last to be registered is the first to run.
            at_shutdown = getattr(sys.modules.get("threading"), "_register_atexit", None)
            if status and at_shutdown:
                at_shutdown(quietly, self._shutting_down)

    def _exit_at_once(self, status: int) -> None:
        self._script_failed(_fatal_error())
        error = sys.exc_info()[1]
        if status and is_shortage(error):
            self._tell("exit", error, status=status & 0xFF)

    def _kill(self, *args: "Any") -> None:
        # Bad arguments are for the real function to refuse.
        if len(args) == 2 and hasattr(type(args[0]), "__index__") and hasattr(type(args[1]), "__index__"):
            pid, number = args[0].__index__(), args[1].__index__()
            if number and pid > 0 and pid != posix.getpid():
                self.record("asked", pid=int(pid), status=-int(number))

    def _alarm(self, seconds: object = None) -> None:
        """Tell of an alarm that will end the process. It shows nowhere in /proc, and lasts through an exec."""
        if isinstance(seconds, (int, float)) and getsignal(SIGALRM) == SIG_DFL:
            self.record("alarm", seconds=float(seconds))

    def _timer(self, *args: "Any") -> None:
        if len(args) > 1 and isinstance(args[0], int) and args[0] == _signal.ITIMER_REAL:
            self._alarm(args[1])

    def _reaped(self, result: "tuple[int, int]") -> None:
        pid, status = result
        if pid and (posix.WIFSIGNALED(status) or posix.WIFEXITED(status)):
            callers = _callers()
            caller = callers[0].f_code.co_filename if callers else ""
            parent = posix.getppid() if caller.endswith("forkserver.py") else posix.getpid()
            # For any other program, a status other than 0 is an answer, which its caller has now read.
            if posix.WIFSIGNALED(status) or "multiprocessing" in caller:
                code = -posix.WTERMSIG(status) if posix.WIFSIGNALED(status) else posix.WEXITSTATUS(status)
                other_program = caller.endswith(("/subprocess.py", "/asyncio/unix_events.py"))
                self.record("death", pid=pid, parent=parent, status=code, other_program=other_program)

    def _count_threads(self) -> None:
        self._threads_at_fork = posix.stat("/proc/self/task").st_nlink - 2

    def _forked(self) -> None:
        self._main_thread = _thread.get_ident()
        self._told_of_exception = self._failing_exit = False
        self._listings = 0
        del FAILED_TASKS[:]
        self._allow_tracing()
        if PLUGIN in sys.modules:
            sys.modules[PLUGIN].after_fork()
        if "multiprocessing.process" in sys.modules:
            self._watch_worker()
        if self._threads_at_fork > 1:
            self.record("fork", parent=os.getppid(), threads=self._threads_at_fork, frames=_here())


def install() -> None:
    """Install the hook, unless that is done already: nested runs of two copies of hangdoc each ask for it."""
    if not isinstance(os.waitpid, _Watched):
        quietly(lambda: Hook(*map(int, os.environ[VARIABLE].split(":"))).install())
