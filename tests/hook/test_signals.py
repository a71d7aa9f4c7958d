"""What a signal handler of the job raises inside the hook reaches the job, and the hook's own failures do not."""

import subprocess
import sys
import textwrap

import pytest

from tests.hook.outcomes import execute, unchanged
from tests.support.jobs import PROGRAMS
from tests.support.pythons import VERSIONS, python


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("scenario", ["waitpid", "kill", "fork", "exit", "excepthook", "listing"])
def test_a_handler_may_raise_at_any_point(version, scenario, tmp_path):
    outcome = execute([python(version), PROGRAMS / "interrupted.py", scenario], tmp_path)
    assert (outcome.status, outcome.output) == (0, "done\n"), outcome.errors[-2000:]


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_handler_may_raise_in_a_child_that_has_just_been_forked(version, tmp_path):
    outcome = execute([python(version), PROGRAMS / "interrupted.py", "in_child"], tmp_path)
    assert (outcome.status, outcome.output) == (0, "done\n"), outcome.errors[-2000:]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("handler", ["divmod", "lambda: None"], ids=["built in", "wrong parameters"])
def test_a_handler_that_fails_without_a_frame(version, handler, tmp_path):
    source = f"""
        import _thread, os, signal
        child = os.fork() or os._exit(0)
        class Trip:
            __del__ = staticmethod(_thread.interrupt_main)
        def step(number, frame):
            if frame.f_code.co_name == "record":
                signal.signal(signal.SIGINT, {handler})
            return Trip()
        signal.signal(signal.SIGINT, step)
        try:
            Trip()
            os.kill(child, signal.SIGTERM)
        except TypeError:
            print("arrived", flush=True)
        os._exit(0)
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(source))
    assert execute([python(version), "job.py"], tmp_path).output == "arrived\n"


def test_a_handler_may_raise_while_guard_explains(jobs):
    source = """
        import _thread, os, signal, sys, hangdoc
        class Trip:
            __del__ = staticmethod(_thread.interrupt_main)
        def step(number, frame):
            if frame.f_code.co_name == "_explanation":
                raise TimeoutError
            return Trip()
        hangdoc.guard()
        signal.signal(signal.SIGINT, step)
        try:
            try:
                bytearray(1 << 50)
            except MemoryError:
                Trip()
                os._exit(1)
        except TimeoutError:
            print("arrived")
    """
    jobs.python(source).says("arrived")


def test_a_handler_may_raise_while_the_hook_loads(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    source = """
        import _thread, signal
        class Trip:
            __del__ = staticmethod(_thread.interrupt_main)
        def step(number, frame):
            if frame.f_code.co_filename.endswith("_hangdoc_hook.py"):
                raise TimeoutError("too late")
            return Trip()
        signal.signal(signal.SIGINT, step)
        Trip()
    """
    (packages / "early.py").write_text(textwrap.dedent(source))
    (packages / "early.pth").write_text("import early")
    outcome = execute([tmp_path / "env/bin/python", "-c", "import sys; print(sys.path)"], tmp_path)
    assert "TimeoutError: too late" in outcome.errors
    assert "hangdoc/hook" not in outcome.output


@pytest.mark.parametrize("version", VERSIONS)
def test_the_hooks_own_failures_stay_inside_it(version, tmp_path):
    source = """
        import os, posix, signal, sys
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        signal.signal(signal.SIGUSR1, print)
        def die_and_be_reaped():
            pid = os.fork()
            if not pid:
                while True:
                    signal.pause()
            os.kill(pid, signal.SIGKILL)
            print(os.waitpid(pid, 0)[1])
        for arguments in [(), ("one", 1), (1, None), (1, 2, 3)]:
            try:
                os.kill(*arguments)
            except TypeError as error:
                print(error)
        os.stat = os.open = os.write = None
        die_and_be_reaped()
        def refuse(event, _):
            if event in ("open", "sys._getframe"):
                raise RuntimeError(event)
        getattr(sys, "addaudithook", id)(refuse)
        die_and_be_reaped()
        sys.last_traceback = 5
        sys.exit(3)
    """
    assert unchanged(python(version), source, tmp_path).status == 3


@pytest.mark.parametrize("version", VERSIONS[-3:])
def test_the_warning_about_a_fork_among_threads_still_names_the_job(version, tmp_path):
    source = """
        import os, threading, warnings
        warnings.showwarning = lambda _, category, file, line, *rest: print(os.path.basename(file), line)
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        os.fork() or os._exit(0)
        os.forkpty()[0] or os._exit(0)
    """
    assert unchanged(python(version), source, tmp_path).output == "job.py 5\njob.py 6\n"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_finaliser_may_call_a_watched_function_after_the_hook_is_cleared_away(version, tmp_path):
    source = """
        import os, sys
        class Late:
            def __del__(self, kill=os.kill, pid=os.getpid(), write=os.write):
                kill(pid, 0)
                write(1, b"finalised")
        sys.kept, os.late = (os, sys.modules.get("_hangdoc_hook")), Late()
    """
    assert unchanged(python(version), source, tmp_path).output == "finalised"
