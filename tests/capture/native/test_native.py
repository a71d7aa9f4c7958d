import os
import re
import shutil
import subprocess
import sys

import pytest

from hangdoc.capture.native import libdw, stacks
from hangdoc.capture.native.interleave import interleave
from hangdoc.capture.native.stacks import native_stacks
from hangdoc.linux import elf, procfs
from hangdoc.linux.memory import Memory
from tests.capture.looks import compiled, look, ready, running
from tests.support.jobs import PROGRAMS, ROOT, Jobs
from tests.support.pythons import VERSIONS, python, require, require_tensorflow

EU_STACK = shutil.which("eu-stack")


@pytest.fixture(params=["gdb", "pystack's libdw", "the system's libdw"])
def unwinder(request, monkeypatch):
    """Leaves only this one."""
    if request.param != "pystack's libdw":
        monkeypatch.setattr(libdw, "pystack_extension", lambda: None)
    if request.param == "the system's libdw":
        require(EU_STACK, "elfutils")
    else:
        monkeypatch.setattr(libdw, "SYSTEMS", "libabsent.so")
    if request.param == "gdb":
        require(shutil.which("gdb"), "gdb")
    else:
        which = shutil.which
        monkeypatch.setattr(shutil, "which", lambda name, **rest: None if name == "gdb" else which(name, **rest))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("a folder with spaces"), "stacks.cc", "-fomit-frame-pointer")


@pytest.fixture(scope="module")
def tensorflow(tmp_path_factory):
    require_tensorflow()
    jobs = Jobs(tmp_path_factory.mktemp("tensorflow"))
    try:
        yield jobs.start(sys.executable, PROGRAMS / "capture/blocked_tensorflow.py").says("ready").pid
    finally:
        jobs.end()


def by_name(pid, found):
    return {procfs.stat(pid, tid).name: [f.function for f in stack.frames] for tid, stack in found.stacks.items()}


def in_order(wanted, functions):
    remaining = iter(functions)
    return all(function in remaining for function in wanted)


def addresses(pid, found):
    space = procfs.AddressSpace(pid)
    files = {frame.file for stack in found.stacks.values() for frame in stack.frames}
    with Memory(pid) as memory:
        code = [m for m in space.mappings if m.path in files and "x" in m.permissions]
        bias = {m.path: elf.Image(memory, space.header_of(m).start).bias for m in code}
    return {tid: [bias[f.file] + f.offset for f in stack.frames] for tid, stack in found.stacks.items()}


def eu_stack(pid):
    command = [require(EU_STACK, "eu-stack"), "-q", "-n", "0", "-p", str(pid)]
    text = subprocess.run(command, env={}, capture_output=True, text=True).stdout
    _, *parts = re.split(r"TID (\d+):", text)
    return {
        int(tid): [int(address, 16) for address in re.findall(r"#\d+ +0x(\w+)", frames)]
        for tid, frames in zip(parts[::2], parts[1::2], strict=True)
    }


@pytest.mark.parametrize("language", ["C++", "Python"])
def test_every_frame_equals_eu_stacks(jobs, program, unwinder, language):
    command = [program] if language == "C++" else [sys.executable, PROGRAMS / "capture/python_locks.py"]
    pid = ready(jobs.start(*command))
    found = native_stacks(pid)
    assert (found.gaps, sorted(found.stacks)) == ((), procfs.numbers(f"/proc/{pid}/task"))
    assert addresses(pid, found) == eu_stack(pid)


@pytest.mark.parametrize("source", ["stacks.cc", "stale_frames.c"])
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_so_does_every_frame_of_code_that_keeps_a_frame_pointer(jobs, unwinder, source, optimisation):
    pid = ready(jobs.start(compiled(jobs.folder, source, optimisation, "-fno-omit-frame-pointer")))
    found = native_stacks(pid)
    assert (found.gaps, found.frozen) == ((), 0)
    assert addresses(pid, found) == eu_stack(pid)


def test_tensorflows_frames_equal_eu_stacks(tensorflow, unwinder):
    # Only threads in untimed waits are sure to be in the same place for both tools.
    def parked():
        tasks = look(tensorflow).tasks
        return {tid: t.syscall for tid, t in tasks.items() if t.syscall and t.syscall.arguments[3:4] == (0,)}

    before = parked()
    found, theirs = native_stacks(tensorflow), eu_stack(tensorflow)
    still = [tid for tid, call in parked().items() if before.get(tid) == call]
    ours = addresses(tensorflow, found)
    assert len(still) > 100
    assert {tid: ours[tid] for tid in still} == {tid: theirs[tid] for tid in still}
    assert any("PrefetchDatasetOp::Dataset::Iterator::" in f.function for f in found.stacks[tensorflow].frames)


def test_names_through_signal_frames_and_the_vdso(jobs, program, unwinder):
    pid = ready(jobs.start(program))
    found = native_stacks(pid)
    stacks = by_name(pid, found)
    assert "model::Trainer<int>::wait(std::vector<int, std::allocator<int> > const&)" in stacks["in_template"]
    for name, inner in {
        "in_noreturn": ["pause", "never_returns", "ends_in_a_call"],
        "in_handler": ["handler", "raise", "interrupted"],
        "on_altstack": ["handler", "raise", "interrupted"],
        "nested": ["handler", "interrupted", "nesting_handler", "interrupted"],
        "in_fault": ["handler", "faults_at_once"],
        "in_vdso": ["handler"],
    }.items():
        assert in_order([*inner, name], stacks[name]), stacks[name]
    assert any(frame.file == "[vdso]" for stack in found.stacks.values() for frame in stack.frames)


def test_what_is_cut_of_a_deep_stack_is_said(jobs, program, unwinder):
    pid = ready(jobs.start(program, 10_000))
    found = native_stacks(pid)
    tids = {procfs.stat(pid, tid).name: tid for tid in found.stacks}
    assert by_name(pid, found)["deep"] == ["pause"] + ["descend"] * (stacks.DEEPEST - 1)
    assert by_name(pid, found)["wide"] == ["pause", "wide"]
    assert found.gaps == (
        f"Only the innermost 1,024 KiB of stack were copied of thread {tids['wide']}.",
        f"Only the innermost 1,000 native frames are shown of thread {tids['deep']}.",
        f"Only the innermost native frames could be found of thread {tids['wide']}.",
    )


@pytest.mark.parametrize("privileged", [True, False])
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_a_library_that_changed_on_disk_never_gives_wrong_names(jobs, change, privileged):
    source = "int pause(void); int original(void) { return pause() + 1; }"
    library = jobs.library(source)
    waits = f"import ctypes; library = ctypes.CDLL({str(library)!r}); print('ready', flush=True); library.original()"
    if privileged and os.geteuid():
        pytest.skip("needs root")
    # Opening a mapped file needs either of these capabilities.
    drop = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"] if not privileged and not os.geteuid() else []
    pid = ready(jobs.start(*drop, sys.executable, jobs.script(waits)))
    library.unlink()
    if change == "replaced":
        jobs.library(source.replace("original", "impostor"))
    capture = f"from hangdoc.capture.native.stacks import native_stacks; print(native_stacks({pid}))"
    said = subprocess.check_output([*drop, sys.executable, "-c", capture], text=True, cwd=ROOT)
    assert "impostor" not in said
    assert "ffi_call" in said
    assert ("'original'" in said, "deleted or replaced" in said) == (privileged, not privileged)


@pytest.mark.parametrize(
    "source", ["int nothing;", "__attribute__((constructor)) void crash(void) { *(volatile int *)0 = 0; }"]
)
def test_a_libdw_that_fails_gives_way_to_gdb(jobs, program, monkeypatch, source):
    require(shutil.which("gdb"), "gdb")
    pid, broken = ready(jobs.start(program)), jobs.library(source)
    monkeypatch.setattr(libdw, "pystack_extension", lambda: str(broken))
    monkeypatch.setattr(libdw, "SYSTEMS", str(broken))
    assert "never_returns" in by_name(pid, native_stacks(pid))["in_noreturn"]


@pytest.mark.parametrize("gdb", [None, "echo 'Python scripting is not supported' >&2; exit 1", "exit 0", "kill -9 $$"])
def test_with_no_working_unwinder_the_gap_says_what_to_install(jobs, program, monkeypatch, gdb):
    pid = ready(jobs.start(program))
    if gdb:
        jobs.script(f"#!/bin/sh\n{gdb}\n", "gdb").chmod(0o755)
    monkeypatch.setenv("PATH", str(jobs.folder))
    monkeypatch.setattr(libdw, "pystack_extension", lambda: None)
    monkeypatch.setattr(libdw, "SYSTEMS", "libabsent.so")
    (gap,) = native_stacks(pid).gaps
    assert all(words in gap for words in ("pystack is not installed", "the system's libdw failed", ", and gdb "))
    assert "apt-get install gdb" in gap


def merged(pid, function):
    seen = look(pid)
    thread = running(seen.process, function)
    return interleave(native_stacks(pid).stacks[thread.tid].frames, thread.frames, seen.stacks[thread.tid])


@pytest.mark.parametrize("version", VERSIONS)
def test_python_frames_lie_between_the_right_native_ones(jobs, version):
    library = jobs.library("""
        int pause(void);
        int park(void) { return pause() + 1; }
        int first_bridge(void (*back)(void)) { back(); return 1; }
        int second_bridge(void (*back)(void)) { back(); return 2; }
    """)
    source = f"""
        import ctypes
        library, callback = ctypes.CDLL({str(library)!r}), ctypes.CFUNCTYPE(None)
        def e():
            print("ready", flush=True)
            library.park()
        def d(): e()
        def c(): library.second_bridge(callback(d))
        def b(): library.first_bridge(callback(c))
        def a(): b()
        a()
    """
    frames = merged(ready(jobs.python(source, python(version))), "e")
    ours = [frame.function for frame in frames if frame.kind == "python" or frame.file == str(library)]
    assert ours == ["park", "e", "d", "second_bridge", "c", "first_bridge", "b", "a", "<module>"]
    assert not any("_PyEval_EvalFrameDefault" in frame.function for frame in frames)


def descended(jobs, version, depth):
    source = f"""
        import signal, sys
        sys.setrecursionlimit(30_000)
        def descend(depth):
            descend(depth - 1) if depth > 1 else (print("ready", flush=True), signal.pause())
        descend({depth})
    """
    return ready(jobs.python(source, python(version)))


@pytest.mark.parametrize("version", ["3.8", "3.13"])
def test_python_frames_beyond_the_native_ones_are_kept(jobs, version):
    frames = merged(descended(jobs, version, 4000), "descend")
    assert [frame.function for frame in frames].count("descend") == 4000


@pytest.mark.parametrize("version", ["3.8", "3.13"])
def test_a_python_stack_too_deep_for_py_spy_is_read_all_the_same(jobs, version):
    frames = merged(descended(jobs, version, 10_000), "descend")
    assert [frame.function for frame in frames].count("descend") == 10_000


def test_a_python_stack_too_deep_for_any_reader_leaves_its_wait_and_native_frames(jobs):
    pid = descended(jobs, "3.13", 25_000)
    process = look(pid).process
    assert "over 4,096 frames deep" in process.gaps[0]
    assert process.threads[0].wait.kind == "signal"
    assert native_stacks(pid).stacks[pid].frames[0].function == "pause"
