"""Note a job's variables and versions while it lives, since /proc forgets them when it dies."""

import os
import pwd
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress

from hangdoc import __version__
from hangdoc.capture.environment import versions
from hangdoc.capture.gpu.nvml import Gpus
from hangdoc.formats.units import format_size
from hangdoc.libraries.known import libraries
from hangdoc.libraries.source_files import package_of
from hangdoc.linux import deadline, procfs
from hangdoc.model.environment import Environment
from hangdoc.model.snapshot import Process, Snapshot

FILES_DEADLINE = 1.0
MOST_MAPS = 4
MOST_VARIABLES = 20_000
LONGEST_VALUE = 2000
_HOST_VARIABLES = ("HOSTNAME", "MASTER_ADDR", "SLURMD_NODENAME", "SLURM_SUBMIT_HOST")
_JOB_ID_VARIABLES = (
    "SLURM_JOB_ID",
    "PBS_JOBID",
    "LSB_JOBID",
    "AWS_BATCH_JOB_ID",
    "JOB_ID",
    "CI_JOB_ID",
    "GITHUB_RUN_ID",
)
_HOST_AND_PORT = re.compile(r'"([\w.-]+):\d+"')


class Survey:
    def __init__(self) -> None:
        self._seen: set[tuple[int, tuple[str, ...]]] = set()
        self._variables: dict[tuple[str, str], None] = {}
        self._own_variables: dict[tuple[str, str], None] = {}
        self._uids: dict[int, None] = {}
        self._maps_read: dict[int, tuple[float, float]] = {}
        self._folders: set[str] = set()
        self._packages: dict[str, str] = {}
        self._loaded: dict[str, str] = {}
        self._built: dict[str, str] = {}
        self._os = self._python = ""
        self._accelerated = False

    @property
    def variables(self) -> list[tuple[str, str]]:
        """Every variable that was seen, to search for secrets. hangdoc's own stand in for a job that died unseen."""
        return [*self._variables, *self._own_variables, *os.environ.items()]

    def note(self, processes: Iterable[Process], afresh: bool = False) -> None:
        """Read each process's variables once, and its libraries at intervals that keep doubling."""
        seen, pythons, now = set(), [], time.monotonic()
        for process in processes:
            seen.add(key := (process.pid, process.command))
            # A thread that is stuck in the kernel may hold the lock that these files need.
            if any(thread.wait.kind == "disk" for thread in process.threads[:1]) and key in self._seen:
                continue
            if key not in self._seen:
                self._note_variables(process.pid)
                self._maps_read.pop(process.pid, None)
            self._accelerated |= "accelerator" in process.devices
            pythons += [process] if process.python else []
        self._seen = seen
        # A launcher imports little; the job's libraries are in the processes with the most threads.
        pythons = sorted(pythons, key=lambda process: -len(process.threads))[:MOST_MAPS]
        self._maps_read = {p.pid: self._maps_read.get(p.pid, (now, now)) for p in pythons}
        for process in pythons:
            first, due = self._maps_read[process.pid]
            if afresh or now >= due:
                self._maps_read[process.pid] = (first, 2 * now - first)
                self._note_python(process, is_new=first == now)

    def note_own_variables(self, variables: Iterable[tuple[str, str]]) -> None:
        """Remember variables that the job set after it started. They serve only to find its secrets."""
        if len(self._own_variables) < MOST_VARIABLES:
            self._own_variables.update(dict.fromkeys(variables))

    def versions(self, snapshot: Snapshot) -> tuple[tuple[str, str], ...]:
        """Return the versions of the packages in which the job's threads wait. Call `environment` first."""
        stacks = {thread.frames for process in snapshot.processes for thread in process.threads}
        files = {frame.file or "" for frames in stacks for frame in frames}
        root = f"/proc/{snapshot.processes[0].pid}/root" if snapshot.processes and not snapshot.ended else ""
        homes = {package_of(file): folder for file in files for folder in versions.site_folders([file])}
        found: dict[str, str] = {}

        def read_files() -> None:
            for package, folder in homes.items():
                found[package] = self._packages.get(package.lower()) or versions.providing(root, folder, package)

        self._within_deadline(read_files)
        return tuple(sorted((package, version) for package, version in dict(found).items() if version))

    def environment(self, snapshot: Snapshot) -> Environment:
        # A snapshot may hold other machines' processes, whose ids mean something else here.
        here = [p for p in snapshot.processes if p.host == os.uname().nodename and (p.pid, p.command) in self._seen]
        if here and not snapshot.ended:
            self.note(here, afresh=True)
        root = f"/proc/{here[0].pid}/root" if here and not snapshot.ended else ""
        self._within_deadline(lambda: self._note_remains(snapshot, root))
        distributions = re.compile("|".join(each.distributions for each in libraries() if each.distributions))
        kept_variables = re.compile("|".join(each.variables for each in libraries() if each.variables))
        packages = dict(self._packages)
        cuda, cudnn, nccl = (
            versions.gpu_library(name, self._loaded, packages, self._built) for name in ("cuda", "cudnn", "nccl")
        )
        variables = dict(reversed(list(self._variables)))
        driver, gpus = _gpus() if self._accelerated else ("", ())
        system = os.uname()
        hosts = [value for name, value in self._variables if name in _HOST_VARIABLES]
        hosts += _HOST_AND_PORT.findall(variables.get("TF_CONFIG", ""))
        return Environment(
            hangdoc=__version__,
            python=self._python,
            packages=tuple(
                (name.replace("_", "-"), version)
                for name, version in sorted(packages.items())
                if distributions.fullmatch(name)
            ),
            cuda=cuda,
            cudnn=cudnn,
            nccl=nccl,
            driver=driver,
            gpus=gpus,
            os=self._os,
            kernel=system.release,
            machine=system.machine,
            cpus=os.cpu_count(),
            memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
            variables=tuple(
                (name, value[:LONGEST_VALUE])
                for name, value in sorted(variables.items())
                if kept_variables.fullmatch(name)
            ),
            users=self._users(variables),
            hosts=tuple(dict.fromkeys([system.nodename, *hosts])),
            # Only the job's parent has its status. Its variables stand in for those of a job that died unseen.
            job_id=_job_id(variables or (os.environ if snapshot.status is not None else {})),
        )

    def _note_variables(self, pid: int) -> None:
        if len(self._variables) < MOST_VARIABLES:
            self._variables.update(dict.fromkeys(procfs.environment(pid).items()))
        with suppress(OSError):
            self._uids[os.stat(f"/proc/{pid}").st_uid] = None

    def _note_python(self, process: Process, is_new: bool) -> None:
        pid, root = process.pid, f"/proc/{process.pid}/root"
        lines = procfs.text(f"/proc/{pid}/maps").split("\n")
        paths = list(dict.fromkeys(line[line.index("/") :] for line in lines if "/" in line))
        self._loaded |= versions.loaded_libraries(paths)
        self._python = process.python or ""
        folders = versions.site_folders(paths)

        def read_files() -> None:
            if is_new and process.command:
                cwd, variables = procfs.link(f"/proc/{pid}/cwd"), procfs.environment(pid)
                folders.extend(versions.interpreter_folders(root, process.command[0], cwd, variables))
            self._note_files(root, folders)

        if is_new or not self._folders.issuperset(folders):
            self._within_deadline(read_files)

    def _note_remains(self, snapshot: Snapshot, root: str) -> None:
        """Find the packages through the job's frames and command, since it may have ended before a look saw them."""
        stacks = [event.frames for event in snapshot.history]
        stacks += [thread.frames for process in snapshot.processes for thread in process.threads[:1]]
        folders = versions.site_folders({frame.file or "": None for frames in stacks for frame in frames})
        program = next((word for process in snapshot.processes[:1] for word in process.command), "")
        # Only the job's parent has its status, and its PATH.
        if snapshot.status is not None and not self._folders and "python" in os.path.basename(program):
            folders += versions.interpreter_folders(root, program, os.getcwd(), os.environ)
        self._note_files(root, folders)
        named = filter(None, (re.search(r"/python(3\.\d+)", folder) for folder in folders))
        self._python = self._python or next((match[1] for match in named), "")

    def _note_files(self, root: str, folders: list[str]) -> None:
        self._os = self._os or versions.distribution(root)
        for folder in reversed(folders):
            if folder not in self._folders and len(self._folders) < versions.MOST_FOLDERS:
                self._folders.add(folder)
                self._packages = self._packages | versions.installed(root, folder)
                self._built = self._built | versions.built_for(root, folder)

    def _within_deadline(self, read: Callable[[], None]) -> None:
        """Read some of the job's files, which may be on the very mount that it hangs on."""
        with suppress(OSError, ValueError):
            deadline.within(FILES_DEADLINE, f"the installed files of job {id(self)}", read)

    def _users(self, variables: dict[str, str]) -> tuple[tuple[str, str], ...]:
        users = []
        for uid in (*self._uids, os.getuid()):
            with suppress(KeyError):
                entry = pwd.getpwuid(uid)
                users.append((entry.pw_name, entry.pw_dir))
        name = variables.get("USER") or variables.get("LOGNAME") or (users[0][0] if users else "user")
        users += [(name, variables.get("HOME", "")), (variables.get("SUDO_USER", ""), "")]
        return tuple(dict.fromkeys(user for user in users if user[0]))


def _job_id(variables: Mapping[str, str]) -> str:
    """PBS adds a dot and its server's name to the id, which is left out."""
    found = next(filter(None, map(variables.get, _JOB_ID_VARIABLES)), "")
    return found.partition(".")[0][:LONGEST_VALUE]


def _gpus() -> tuple[str, tuple[str, ...]]:
    """Return the driver's version and the cards. Using the watch's own reader would hide an interval from it."""
    with closing(Gpus()) as gpus:
        sample = gpus.sample()
    if not sample:
        return "", ()
    return sample.driver, tuple(f"{card.name}, {format_size(card.total_bytes)}" for card in sample.cards)
