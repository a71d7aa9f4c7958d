"""Blocks a child's threads on glibc's locks, and prints what hangdoc reads of them with each unwinder."""

import json
import subprocess
import sys
import time

from hangdoc.capture.native import gdb, libdw, stacks
from hangdoc.capture.native.stacks import native_stacks
from hangdoc.capture.process import look_at
from hangdoc.capture.sharing import Sharing
from hangdoc.linux import procfs
from hangdoc.linux.memory import Memory

CHILD = """
import ctypes, threading
libc, mutex, rwlock = ctypes.CDLL(None), (ctypes.c_long * 8)(), (ctypes.c_long * 8)()
libc.pthread_mutex_lock(mutex)
libc.pthread_rwlock_wrlock(rwlock)
main = ctypes.c_void_p(threading.get_ident())
calls = (libc.pthread_mutex_lock, mutex), (libc.pthread_rwlock_rdlock, rwlock), (libc.pthread_join, main, None)
for call, *arguments in calls:
    threading.Thread(target=call, args=arguments).start()
print(flush=True)
libc.sleep(3600)
"""


def functions(pid):
    found = native_stacks(pid)
    assert found.stacks, found.gaps
    return [[frame.function for frame in stack.frames] for _, stack in sorted(found.stacks.items())]


gdb.DEADLINE = stacks.DEADLINE = 600  # The processor is emulated.
child = subprocess.Popen([sys.executable, "-c", CHILD], stdout=subprocess.PIPE)
child.stdout.readline()
deadline, held = time.monotonic() + 60, []
while len(held) < 3 and time.monotonic() < deadline:
    seen = look_at(procfs.stat(child.pid), Sharing([child.pid], None), None)
    held = sorted(each.wait.kind for each in seen.process.threads if each.wait.holder == child.pid)
with Memory(child.pid) as memory:
    space, words = procfs.AddressSpace(child.pid), memory.words(seen.tasks[child.pid].syscall.sp, 256)
signed = [
    code for code in (space.at(word % (1 << 48)) for word in words if word >> 48) if code and "x" in code.permissions
]
found = {"held by the main thread": held, "signed words": len(signed), "libdw": functions(child.pid)}
libdw.pystack_extension, libdw.SYSTEMS = lambda: None, "libabsent.so"
print(json.dumps({**found, "gdb": functions(child.pid)}))
child.kill()
