import pytest

from hangdoc.model.snapshot import Frame, Wait
from hangdoc.parse.stacks import read_stacks
from tests.parse.pastes import functions, only_process, outline, paste


@pytest.mark.parametrize(
    ("name", "pid", "threads"),
    [
        ("gdb_all_threads.txt", 6991, 4),
        ("gdb_bt_full.txt", 6991, 1),
        ("gdb_no_debug_info.txt", 6992, 4),
        ("eu_stack_modules.txt", 6992, 4),
        ("eu_stack_verbose.txt", 6991, 4),
        ("lldb.txt", 6991, 4),
        ("lldb_no_debug_info.txt", 6992, 4),
    ],
)
def test_every_tool_gives_the_same_names(name, pid, threads):
    snapshot = read_stacks(paste(name))
    (process,) = snapshot.processes
    names = functions(process.threads[0])
    at = names.index("std::mutex::lock")
    assert names[at + 1 : at + 4] == ["std::lock_guard<std::mutex>::lock_guard", "store::Table<int>::Move", "main"]
    assert (process.pid, process.threads[0].tid, len(process.threads)) == (pid, pid, threads)
    assert (process.python, snapshot.gaps) == (None, ())
    assert all(thread.wait == Wait("unknown") for thread in process.threads)


@pytest.mark.parametrize(
    ("line", "function", "file", "number"),
    [
        ("#0  0x00007f00000000aa in ?? () from /lib/libcuda.so.1", "??", "/lib/libcuda.so.1", None),
        ("#0  pthread_cond_wait@@GLIBC_2.3.2 () at ../wait.S:185", "pthread_cond_wait", "../wait.S", 185),
        ('#0  open (path=0x1 "a) at b.c:1 c", flags=0) at open.c:4', "open", "open.c", 4),
        ("#0  0x00007f00000000aa in H<void (), F>::Run(Data const&) const ()", "H<void (), F>::Run", None, None),
        ("#0  0x00007f00000000aa in (anonymous namespace)::Run() ()", "(anonymous namespace)::Run", None, None),
        ("#0  0x00007f00000000aa in A::operator()(int) [clone .isra.0] ()", "A::operator()", None, None),
        ("#0  0x00007f00000000aa in operator new(unsigned long) ()", "operator new", None, None),
        ("#0  0x00007f00000000aa in A::operator<< (this=0x1) at a.cc:3", "A::operator<<", "a.cc", 3),
        ("#0  0x00007f00000000aa in Pool::Wait(std::vector<int", "Pool::Wait", None, None),
        ('#0  0x00007f00000000aa in Pool::Wait (key=0x1 "sec', "Pool::Wait", None, None),
        ("#0  0x00007f00000000aa in Vec >::Wait() () from a.so <-- here", "Vec >::Wait", "a.so", None),
        ("#0  0x00007f00000000aa n/a (libm.so.6 + 0x12)", "??", "libm.so.6", None),
        ("#0  0x00007f00000000aa - 1 - /lib/a.so", "??", "/lib/a.so", None),
        ('#0  0x00007f00000000aa Open(int, "hunter2', "Open", None, None),
        ("#0  <signal handler called>", "<signal handler called>", None, None),
        ("frame #0: 0x00007f00000000aa libc.so.6`___lldb_unnamed_symbol33 + 9", "??", "libc.so.6", None),
        ("frame #0: 0x00007f00000000aa a.so`Outer() [inlined] Inner(n=1) at a.cc:3:1 [opt]", "Inner", "a.so", None),
    ],
)
def test_one_frame(line, function, file, number):
    assert only_process(line).threads[0].frames == (Frame("native", function, file, number),)


def test_python_frames_in_gdbs_arguments():
    text = """#0  sem_wait () at sem.S:85
#1  0x00000000004a7cdf in PyEval_EvalFrameEx (f=
    Frame 0x1271230, for file /app/feed.py, line 10, in run (key='hunter2'), throwflag=0) at ceval.c:3
"""
    assert only_process(text).threads[0].frames[1] == Frame("python", "run", "/app/feed.py", 10)


def test_py_bt_takes_the_evaluators_places_in_the_same_threads_bt():
    text = """(gdb) bt
#0  sem_wait () at sem.S:85
#1  0x00000000004a7cdf in _PyEval_EvalFrameDefault ()
#2  0x00000000004a7cdf in slot_tp_call ()
#3  0x00000000004a7cdf in _PyEval_EvalFrameDefault ()
(gdb) py-bt
Traceback (most recent call first):
  Waiting for the GIL
  <built-in method acquire of _thread.lock object at remote 0x7f00>
  File "a.py", line 2, in inner
    lock.acquire()
  File "a.py", line 9, in outer
"""
    (thread,) = only_process(text).threads
    assert (functions(thread), thread.wait) == (["sem_wait", "inner", "slot_tp_call", "outer"], Wait("gil"))


def test_choosing_a_thread_does_not_double_its_first_frame():
    text = """[Switching to thread 4 (Thread 0x7f1d2a463700 (LWP 82))]
#0  poll () at poll.c:1
(gdb) bt
#0  poll () at poll.c:1
#1  0x00000000004a7cdf in start_thread ()
"""
    process = only_process(text)
    assert [(thread.tid, functions(thread)) for thread in process.threads] == [(82, ["poll", "start_thread"])]
    assert process.pid != 82


def test_pstack_of_two_processes():
    def dump(pid):
        return "".join(f"Thread {n} (Thread 0x7f00 (LWP {pid + n - 1})):\n#0  0x00001234 in f{n} ()\n" for n in (2, 1))

    processes = read_stacks(dump(100) + dump(200)).processes
    assert [(p.pid, [t.tid for t in p.threads]) for p in processes] == [(100, [100, 101]), (200, [200, 201])]


def test_a_second_look_at_one_process_gets_ids_of_its_own():
    snapshot = read_stacks(paste("eu_stack_modules.txt") * 2)
    assert len({thread.tid for process in snapshot.processes for thread in process.threads}) == 8
    assert all(process.threads[0].tid == process.pid for process in snapshot.processes)


def test_a_crash_is_called_one():
    text = "Program received signal SIGSEGV, Segmentation fault.\n#0  0x00001234 in f ()"
    assert "crash" in read_stacks(text).gaps[0]


def test_proc_stack():
    assert outline(paste("kernel_proc.txt") * 2)[1][0][:2] == ["__futex_wait", "futex_wait"]


@pytest.mark.parametrize(
    "header",
    [
        "INFO: task python:4242 blocked for more than 120 seconds.",
        "task:python          state:D stack:0     pid:4242  tgid:4240  ppid:1      flags:0x00004002",
        "python          D ffff88203f093780     0  4242      1 0x00000000",
    ],
)
def test_hung_task(header):
    lines = [header, "Call Trace:", " <TASK>", " schedule+0x33/0x110", " ? stale+0x1/0x2", " nfs_wait+0x1/0x2 [nfs]"]
    (thread,) = only_process("".join(f"Dec 25 08:00:01 node kernel: [ 12.5] {line}\n" for line in lines)).threads
    assert (thread.tid, thread.wait) == (4242, Wait("disk"))
    assert thread.frames == (Frame("native", "schedule", "[kernel]"), Frame("native", "nfs_wait", "[kernel]"))


def test_arms_kernel_prints_callee_and_caller():
    text = "[<80000010>] (a) from [<80000020>] (b+0x1/0x2)\n[<80000020>] (b) from [<80000030>] (c+0x1/0x2)"
    assert outline(text) == [[["a", "b", "c"]]]


def test_guessed_kernel_frames_serve_when_there_are_no_others():
    snapshot = read_stacks("Call Trace:\n [<ffffffff81000000>] ? mutex_lock+0x1a/0x2d")
    assert functions(snapshot.processes[0].threads[0]) == ["mutex_lock"]
    assert "guess" in snapshot.gaps[0]


def test_the_oom_killers_own_stack_is_no_hang():
    assert outline("Call Trace:\n dump_stack_lvl+0x1/0x2\n oom_kill_process+0x1/0x2") == []
