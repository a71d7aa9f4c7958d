"""Why a process may not be traced, and what to do about it."""

import os

from hangdoc.linux import procfs
from hangdoc.linux.process_names import WATCHER_NAME

CAP_SYS_PTRACE = 19
YAMA = "/proc/sys/kernel/yama/ptrace_scope"


def needs_consent() -> bool:
    """Return whether Yama requires a process to name any tracer that is not its ancestor."""
    return procfs.text(YAMA).strip() == "1"


def may_read(pid: int) -> bool:
    try:
        os.close(os.open(f"/proc/{pid}/mem", os.O_RDONLY))
    except PermissionError:
        return False
    except OSError:
        pass
    return True


def denial(pid: int) -> str:
    """Say why this process may not be traced, as far as that can be observed, and what to do about it."""
    ours, theirs = procfs.fields("/proc/self/status"), procfs.fields(f"/proc/{pid}/status")
    capable = int(ours.get("CapEff", "0"), 16) >> CAP_SYS_PTRACE & 1
    scope = procfs.text(YAMA).strip()
    owner = theirs.get("Uid", "?").split()[0]
    grant = "add the SYS_PTRACE capability to its container" if os.geteuid() == 0 else "run hangdoc with sudo"
    if scope == "3":
        return "Yama's ptrace_scope is 3, which forbids all tracing; lower it in /etc/sysctl.d and reboot"
    if not capable and owner != str(os.geteuid()):
        return f"it belongs to user {owner}; run hangdoc as that user, or {grant}"
    if not capable and scope == "2":
        return f"Yama's ptrace_scope is 2, which needs CAP_SYS_PTRACE; {grant}"
    if not capable and not procfs.link(f"/proc/{pid}/exe"):
        return f"it is not dumpable (it is setuid, or holds capabilities, or asked not to be); {grant}"
    if not capable and scope == "1" and not may_read(pid):
        if procfs.text("/proc/self/comm").strip() == WATCHER_NAME:
            how = "it runs with -I, -E or -S, or under --no-hook"
            return f"Yama's ptrace_scope is 1, and it has not loaded the hook that lets hangdoc in ({how}); {grant}"
        return f"Yama's ptrace_scope is 1, which allows only ancestors; start the job with `hangdoc run`, or {grant}"
    if tracer := int(theirs.get("TracerPid", 0)):
        name = procfs.text(f"/proc/{tracer}/comm").strip()
        return f"{name} (pid {tracer}) is already tracing it; detach that first"
    if ours.get("Seccomp") == "2":
        return "a seccomp profile forbids ptrace; allow it, as `docker run --cap-add SYS_PTRACE` does"
    return "the kernel refused; look for a denial by AppArmor or SELinux in its log"
