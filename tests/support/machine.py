"""A qemu machine with Debian's kernel, for what a test may not do to the real one: OOM kills and Yama.

It has no network and no disk. It sees the system's programs, Python and the checkout, read-only.
"""

import base64
import gzip
import json
import lzma
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from tests.support.jobs import ROOT
from tests.support.pythons import CACHE, require

KERNEL = CACHE / "kernel"
DRIVERS = ("virtio_pci", "9pnet_virtio", "9p")
MEMORY_MIB = 1200
PATIENCE = 1200
"""Seconds. A machine's first case takes a minute of a whole core, and on a crowded host it gets a small share."""
USER = 1000

INIT = """#!/busybox sh
b=/busybox
$b mkdir -p /proc /sys /dev /tmp
$b mount -t proc proc /proc; $b mount -t sysfs sys /sys; $b mount -t devtmpfs dev /dev
$b mkdir /dev/shm; $b mount -t tmpfs shm /dev/shm; $b mount -t tmpfs tmp /tmp; $b chmod 755 / /root
for module in /modules/*; do $b insmod $module; done
for folder in bin sbin lib lib64; do $b ln -s usr/$folder /$folder; done
{shares}
export PATH={path}:/usr/bin:/usr/sbin HOME=/tmp LANG=C.UTF-8
exec <>/dev/{terminal} >&0
$b stty raw -echo
echo ready
while read script; do
    echo $script | $b base64 -d > /script
    $b sh /script > /output 2>&1 < /dev/null
    echo $? $($b gzip < /output | $b base64 -w0)
    $b rm /output
done
"""


class Result(NamedTuple):
    status: int
    output: str


class Platform(NamedTuple):
    qemu: list
    """The command, with the options for the processor and for the serial port of the shell."""
    kernel: Path
    """The folder that has the kernel and its modules."""
    busybox: Path
    console: str
    terminal: str
    shares: dict
    """Each folder of this machine that it sees, by where it sees it."""
    path: str


def x86_64():
    qemu = ["qemu-system-x86_64", "-cpu", "max", "-serial", "stdio"]
    busybox = require(shutil.which("busybox"), "busybox")
    shares = {path: path for path in _shared_folders()}
    return Platform(qemu, _kernel(), busybox, "ttyS0", "ttyS1", shares, str(Path(sys.executable).parent))


def _kernel():
    """Downloads the package and unpacks a few files of it. Nothing is installed."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "kernel.lock"):
        if not KERNEL.exists():
            require(shutil.which("apt-get"), "apt")
            listed = subprocess.run(["apt-cache", "depends", "linux-image-amd64"], capture_output=True, text=True)
            package = require(re.search(r"Depends: (linux-image-\S+)", listed.stdout), "Debian's package list")[1]
            with tempfile.TemporaryDirectory(dir=CACHE) as draft:
                unpack = "tar -xC unpacked --wildcards '*/vmlinuz-*' '*/9p*.ko*' '*/virtio*.ko*' '*/fs/*fs*.ko*'"
                script = f"mkdir unpacked; apt-get download {package}; dpkg-deb --fsys-tarfile *.deb | {unpack}"
                subprocess.run(["sh", "-ec", script], cwd=draft, check=True)
                Path(draft, "unpacked").rename(KERNEL)
    return KERNEL


def _modules(kernel, names, loaded):
    """Each after those that it needs. One that the kernel has built in has no file."""
    for name in names:
        for path in () if name in loaded else kernel.rglob(f"{name}.ko*"):
            code = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            _modules(kernel, filter(None, re.search(rb"\0depends=([^\0]*)", code)[1].decode().split(",")), loaded)
            loaded[name] = code
    return loaded


def _shared_folders():
    wanted = {Path(path).resolve() for path in ("/usr", "/etc/alternatives", ROOT, sys.prefix, sys.base_prefix)}
    return sorted(path for path in wanted if path.exists() and not wanted & set(path.parents))


class Machine:
    def __init__(self, folder, platform=None):
        platform = platform or x86_64()
        qemu, *options = platform.qemu
        for program in (qemu, "cpio"):
            require(shutil.which(program), program)
        self._console, self._cases = folder / "console.txt", 0
        command = [qemu, "-serial", f"file:{self._console}", *options, "-accel", "tcg", "-m", str(MEMORY_MIB)]
        command += ["-nic", "none", "-nodefaults", "-display", "none", "-no-reboot"]
        command += ["-kernel", next(platform.kernel.rglob("vmlinuz-*")), "-initrd", self._initramfs(folder, platform)]
        command += ["-append", f"console={platform.console} quiet panic=-1"]
        for index, path in enumerate(platform.shares.values()):
            options = f"mount_tag=share{index},security_model=none,readonly=on,multidevs=remap"
            command += ["-virtfs", f"local,path={path},{options}"]
        self._qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            assert self._answer() == ["ready"]
        except BaseException:
            self.close()
            raise

    @staticmethod
    def _initramfs(folder, platform):
        tree = folder / "initramfs"
        (tree / "modules").mkdir(parents=True)
        shutil.copy(platform.busybox, tree)
        for index, (name, code) in enumerate(_modules(platform.kernel, DRIVERS, {}).items()):
            (tree / f"modules/{index:02}-{name}.ko").write_bytes(code)
        mount = "$b mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000"
        quoted = [shlex.quote(str(path)) for path in platform.shares]
        shares = "\n".join(f"$b mkdir -p {path}; {mount} share{index} {path}" for index, path in enumerate(quoted))
        (tree / "init").write_text(
            INIT.format(shares=shares, path=shlex.quote(platform.path), terminal=platform.terminal)
        )
        (tree / "init").chmod(0o755)
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 > ../initrd", shell=True, cwd=tree, check=True)
        return folder / "initrd"

    def _answer(self):
        ready = select.select([self._qemu.stdout], [], [], PATIENCE)[0]
        words = self._qemu.stdout.readline().decode().split() if ready else []
        if not words:
            self._qemu.kill()  # A late answer would be taken for that of the next command.
        assert words, f"the machine does not answer:\n{self._console.read_text(errors='replace')[-3000:]}"
        return words

    def as_root(self, script):
        self._qemu.stdin.write(base64.b64encode(textwrap.dedent(script).encode()) + b"\n")
        self._qemu.stdin.flush()
        status, output = self._answer()
        return Result(int(status), gzip.decompress(base64.b64decode(output)).decode(errors="replace"))

    def set_up(self, script):
        result = self.as_root(f"set -e\n{textwrap.dedent(script)}")
        assert result.status == 0, result.output

    def case(self, script, user=USER, cgroup=None):
        """Run a script in a folder of its own, and with `cgroup`, a file of PIDs, as one of those."""
        self._cases += 1
        join = f"echo $$ > {cgroup}" if cgroup else ""
        become = f"/usr/bin/setpriv --reuid {user} --regid {user} --clear-groups"
        start = f"exec {become} /bin/sh -c {shlex.quote(textwrap.dedent(script))}"
        return self.as_root(f"mkdir -m 777 /tmp/{self._cases}; cd /tmp/{self._cases}\n{join}\n{start}")

    def reports(self):
        """Of the last case, oldest first."""
        names = self.as_root(f"ls /tmp/{self._cases}/hangdoc-reports/*/report.json 2>/dev/null").output.split()
        return [json.loads(self.as_root(f"cat {name}").output) for name in names]

    def page(self):
        """The last case's `report.md`."""
        return self.as_root(f"cat /tmp/{self._cases}/hangdoc-reports/*/report.md").output

    def close(self):
        self._qemu.kill()
        self._qemu.communicate()
