# What a walk must know about the standard library, because it happens in C or would lead from anything to everything.
# Other libraries add to this under `reach`, in their own files.
# A callable or a class is named by the module that defines it, so `os.kill` is `posix.kill`.

# What it means that the user's code gets hold of one of these callables.
effects:
  signals:
    [posix.kill, posix.killpg, posix._exit, posix.abort, posix.execv, posix.execve, os.execl, os.execle, os.execlp,
     os.execlpe, os.execvp, os.execvpe, _signal.alarm, _signal.setitimer, _signal.pthread_kill, _signal.raise_signal,
     _signal.pidfd_send_signal, signal.pthread_kill, _thread.interrupt_main, faulthandler.dump_traceback_later]
  starts_programs:
    [posix.system, posix.fork, posix.forkpty, posix.posix_spawn, posix.posix_spawnp, os.popen, os.spawnl, os.spawnle,
     os.spawnlp, os.spawnlpe, os.spawnv, os.spawnve, os.spawnvp, os.spawnvpe, pty.fork, pty.spawn, subprocess.Popen,
     subprocess.run, subprocess.call, subprocess.check_call, subprocess.check_output, subprocess.getoutput,
     subprocess.getstatusoutput, asyncio.subprocess.create_subprocess_exec, asyncio.subprocess.create_subprocess_shell,
     multiprocessing.context.Process, multiprocessing.context.ForkProcess, multiprocessing.context.SpawnProcess,
     multiprocessing.context.ForkServerProcess, multiprocessing.context.Pool, multiprocessing.context.Manager,
     multiprocessing.context.get_context, multiprocessing.pool.Pool, concurrent.futures.process.ProcessPoolExecutor]
  raises: [_signal.default_int_handler]
  exits: [sys.exit, _thread.exit, _thread.exit_thread]
  # These count in an installed package's code too.
  raw_descriptors:
    [posix.write, posix.writev, posix.pwrite, posix.pwritev, posix.read, posix.readv, posix.readinto, posix.pread,
     posix.preadv, posix.close, posix.closerange, posix.eventfd_write, posix.eventfd_read, posix.dup, posix.dup2,
     posix.sendfile, posix.splice, posix.lockf, posix.timerfd_settime, posix.timerfd_settime_ns, os.fdopen, fcntl.flock,
     fcntl.lockf, fcntl.fcntl, fcntl.ioctl, socket.fromfd, _socket.close, _socket.dup]
  any_name:
    [builtins.getattr, builtins.vars, operator.attrgetter, operator.methodcaller, inspect.getmembers,
     inspect.getattr_static]
  anything:
    [builtins.eval, builtins.exec, builtins.__import__, builtins.breakpoint, importlib.import_module, importlib.reload,
     importlib.__import__, runpy.run_module, runpy.run_path, pkgutil.resolve_name, pydoc.locate, inspect.getmodule,
     gc.get_objects, gc.get_referrers, sys._current_frames, pdb.set_trace, code.interact, atexit._run_exitfuncs,
     # The callback that the event loop has for the signal runs in its place.
     asyncio.unix_events._sighandler_noop]

# These can take a descriptor too, but seldom do. They count only where the user's code names them.
wraps_descriptors: [io.open, _io.open, _io.FileIO, socket.socket, multiprocessing.connection.Connection]

# The effects of the names of methods and attributes, whatever object they belong to.
effects_of_names:
  signals: [kill, terminate, send_signal, suspend, PyThreadState_SetAsyncExc]
  starts_programs: [subprocess_exec, subprocess_shell]
  exits: [exit, quit]
  any_name: [__dict__, __getattribute__]
  anything: [f_locals, f_globals, __globals__, __subclasses__]

# The registries that these callables hand to the user's code.
registries:
  threading.enumerate: [threading._active, threading._limbo]
  threading.main_thread: [threading._main_thread]
  multiprocessing.process.active_children: [multiprocessing.process._children]
  multiprocessing.context.active_children: [multiprocessing.process._children]
  multiprocessing.process.current_process: [multiprocessing.process._current_process]
  asyncio.tasks.all_tasks: [asyncio.tasks._all_tasks, asyncio.tasks._scheduled_tasks]
  logging.shutdown: [logging._handlerList]
  logging.getHandlerByName: [logging._handlers]

# The globals that these callables use from C, whoever calls them.
uses:
  builtins.print: [sys.stdout]
  builtins.input: [sys.stdin, sys.stdout]
  _warnings.warn: [warnings.showwarning, warnings._showwarnmsg_impl, sys.stderr]

# These handlers of SIGINT do what Ctrl-C does to any program, and are left out.
interrupts: [_signal.default_int_handler, asyncio.runners._on_sigint]

# These callables return Python's handler of a signal.
handler_getters: [signal.getsignal, _signal.getsignal]

# The globals that are used when an exception ends a thread.
used_by_threads: [threading.excepthook, sys.stderr]

# The methods that C code calls by name.
called_from_c: [write, flush, read, readinto, readline, close, fileno, keys, items, send, throw, call_soon]

# The standard library's global containers are followed only for the user's code. So are these other globals,
private_globals:
  [sys.excepthook, sys.last_value, sys.last_exc, sys.last_traceback, sys.last_type, threading._main_thread,
   multiprocessing.process._current_process, multiprocessing.context._default_context, builtins._]
# and instances of these classes.
containers:
  [dict, list, set, frozenset, tuple, collections.deque, _weakrefset.WeakSet, weakref.WeakKeyDictionary,
   weakref.WeakValueDictionary]

# The code of these modules keeps caches of every class and module, and calls nothing in them that wakes a thread.
inert_modules:
  [typing, abc, _py_abc, re, inspect, linecache, importlib, _frozen_importlib, _frozen_importlib_external]

# An installed package's replacement for one of these is followed only to its data.
printers: [builtins.print, warnings.formatwarning]

# These attributes and members of classes are never followed.
ignored_attributes:
  threading.Thread: [_invoke_excepthook]
  logging.Filterer: [level, _cache]
  logging.FileHandler: [_builtin_open]
  weakref.finalize: [_registry]
ignored_members: [_abc_impl, _abc_cache, _abc_negative_cache, _abc_registry]

# These methods of the standard library's classes look an object up again by its name, to pickle it.
pickling_methods: [__reduce__, __reduce_ex__]

# These dicts file objects under dotted names. What is filed under an installed package is for those who name it.
filed_by_package:
  logging.Manager: loggerDict

# The attribute in which an instance keeps a descriptor or a PID.
descriptor_attributes:
  multiprocessing.connection._ConnectionBase: _handle
pid_attributes:
  subprocess.Popen: pid
  multiprocessing.popen_fork.Popen: pid

# An instance can start a process, unless it has the attribute given here.
starters:
  multiprocessing.context.BaseContext: ""
  multiprocessing.process.BaseProcess: _popen

# A thread that is blocked in a C method of one of these waits through it.
waited_through: [asyncio.events.AbstractEventLoop, _socket.socket, select.epoll, select.poll, _queue.SimpleQueue]

# The objects of these C types refer to nothing that could matter.
plain_types:
  [NoneType, bool, float, complex, bytes, bytearray, range, code, ellipsis, NotImplementedType, method_descriptor,
   classmethod_descriptor, wrapper_descriptor, getset_descriptor, member_descriptor, re.Pattern, _sre.SRE_Pattern,
   array.array, _random.Random, _struct.Struct, Struct, _thread.lock, _thread.RLock]

# The standard library's subclasses of these are constants.
constant_classes: [enum.Enum]

# The `counts` that the standard library keeps in these are never descriptors. An attribute that the job has added may be.
counting_classes:
  [threading.Thread, threading.Semaphore, threading.Barrier, queue.Queue, logging.Filterer, asyncio.queues.Queue,
   asyncio.base_events.BaseEventLoop, concurrent.futures._base.Executor, multiprocessing.pool.Pool]
counts:
  [_ident, _native_id, interval, _value, _initial_value, _parties, _state, _count, _timeout, maxsize, unfinished_tasks,
   level, backupCount, flushLevel, capacity, facility, _maxsize, _unfinished_tasks, _timer_cancelled_count, _internal_fds,
   _thread_id, _max_workers, _queue_count, _max_tasks_per_child, _processes, _maxtasksperchild]

# The buffers of the C types of these modules hold no objects, only what was left in that memory before.
without_buffers:
  [builtins, _io, _thread, _socket, _ssl, _multiprocessing, _hashlib, _json, _csv, _sre, re, select, mmap, zlib,
   collections, functools, itertools, datetime, decimal, posix, _asyncio, _contextvars, types]
