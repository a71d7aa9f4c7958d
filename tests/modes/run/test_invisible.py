"""`hangdoc run` cannot be told from the job itself: output, status, signals and the terminal."""

import os
import random
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pexpect
import pytest

from hangdoc.linux import procfs
from tests.support.jobs import HANGDOC, PATIENCE, until
from tests.support.watching import STARVED, hangdoc, reports, run, run_python, status

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
COUNT_SIGNALS = """
import signal
wanted = {signal.SIGRTMIN, signal.SIGRTMIN + 1}  # Real-time signals queue, so a second delivery cannot hide.
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
count = 0
while signal.sigwait(wanted) == signal.SIGRTMIN:
    count += 1
    print("got", count, flush=True)
print("total", count)
"""


def test_output_arrives_byte_for_byte_with_the_streams_apart(jobs):
    out, err = (random.Random(seed).randbytes(3_000_000) for seed in (1, 2))
    (jobs.folder / "out").write_bytes(out)
    (jobs.folder / "err").write_bytes(err)

    assert run(jobs, "--", "sh", "-c", "cat out & cat err >&2; wait", **PIPES).communicate() == (out, err)


def test_streams_that_share_a_pipe_keep_their_order(jobs):
    source = "import os\nfor n in range(2000): os.write(1 + n % 2, b'%d ' % n)"
    job = run_python(jobs, source, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    assert job.communicate()[0].split() == [b"%d" % n for n in range(2000)]


def test_an_unfinished_line_arrives_at_once_and_stdin_reaches_the_job(jobs):
    job = run_python(jobs, "print(input('name? ').upper())", stdin=subprocess.PIPE, **PIPES)

    assert job.stdout.read(6) == b"name? "
    assert job.communicate(b"ada\n") == (b"ADA\n", b"")


def test_a_file_is_the_jobs_own_descriptor(jobs):
    job = run(jobs, "--", "readlink", "/proc/self/fd/1")

    assert status(job) == 0
    assert job.output.strip() == str(job.log)


def test_the_job_inherits_what_it_would_have_without_hangdoc(jobs):
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; env | grep -v ^_= | sort"
    options = {"env": {"PATH": os.environ["PATH"], "LANG": "C"}, "preexec_fn": lambda: signal.signal(1, signal.SIG_IGN)}
    bare = jobs.start("sh", "-c", script, **options)
    watched = run(jobs, "--no-hook", "--", "sh", "-c", script, **options)

    assert status(bare) == status(watched) == 0
    assert watched.output == bare.output


def test_a_closed_stream_stays_closed(jobs):
    job = jobs.start("sh", "-c", f"{HANGDOC} run -- sh -c 'test -e /proc/$$/fd/1 || echo closed >&2' >&-")

    assert (status(job), job.output) == (0, "closed\n")


@pytest.mark.parametrize("code", [0, 1, 42, 255])
def test_the_exit_status_is_passed_on_and_nothing_is_left(jobs, code):
    job = run(jobs, "--", "sh", "-c", f"exit {code}")

    assert (status(job), job.output) == (code, "")
    assert not (jobs.folder / "hangdoc-reports").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGINT, signal.SIGPIPE])
def test_a_fatal_signal_is_raised_again(jobs, number):
    assert status(run(jobs, "--", "sh", "-c", f"ulimit -c 0; kill -{int(number)} $$")) == -number


def test_as_pid_1_a_fatal_signal_becomes_a_status(jobs):
    job = jobs.start("unshare", "-rpf", "--mount-proc", HANGDOC, "run", "--", "sh", "-c", "kill -TERM $$")

    assert status(job) == 128 + signal.SIGTERM


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to hangdoc", "to the group"])
def test_a_signal_reaches_the_job_once(jobs, send):
    job = run_python(jobs, COUNT_SIGNALS).says("ready")
    until(lambda: any(stat.name == "cat" for stat in procfs.tree([job.pid])), "the witness")
    for count in range(1, 6):
        witnesses = {stat.pid for stat in procfs.tree([job.pid]) if stat.name == "cat"}
        send(job.pid, signal.SIGRTMIN)
        job.says(f"got {count}")
        until(lambda: send is os.kill or not any(map(procfs.stat, witnesses)))  # noqa: B023
    os.kill(job.pid, signal.SIGRTMIN + 1)

    assert status(job) == 0
    assert "total 5" in job.output


def test_sigterm_lets_the_job_finish_in_its_own_way(jobs):
    job = run(jobs, "--", "sh", "-c", "trap 'echo saved; exit 3' TERM; echo ready; while :; do sleep 0.1; done")
    job.says("ready").terminate()

    assert (status(job), job.output) == (3, "ready\nsaved\n")


def test_a_reader_that_leaves_ends_the_job_as_it_would(jobs):
    job = jobs.start("bash", "-c", f"{HANGDOC} run -- yes | head -1; echo ${{PIPESTATUS[0]}}")

    assert (status(job), job.output) == (0, "y\n141\n")


def test_a_process_that_the_job_leaves_behind_keeps_its_output(jobs):
    os.mkfifo(jobs.folder / "go")
    job = run(jobs, "--", "sh", "-c", "(cat go) & echo first", **PIPES)

    assert status(job) == 0
    (jobs.folder / "go").write_text("later\n")
    assert job.stdout.read() == b"first\nlater\n"


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        (["no-such-program"], 127, "command not found"),
        (["./missing"], 127, "no such file"),
        (["./job.py"], 126, "hangdoc run -- python ./job.py"),
        (["/"], 126, "it is a folder"),
        (["--stall", "soon", "true"], 125, "'soon' is not a duration"),
        (["--stall", "0", "true"], 125, "longer than 0"),
        (["--progress", "(", "true"], 125, "not a valid regular expression"),
        (["--frobnicate", "true"], 125, "--frobnicate"),
        ([], 125, "no command"),
    ],
)
def test_bad_input_gets_one_line_and_the_contracts_status(jobs, command, code, words):
    jobs.script("")
    done = hangdoc(jobs, "run", *command)

    assert done.returncode == code
    assert words in done.stderr
    assert done.stderr.count("\n") == 1


class TestTerminal:
    @pytest.fixture
    def shell(self, jobs):
        environment = os.environ | {"PS1": "<$?> ", "TERM": "xterm"}
        environment.pop("NO_COLOR", None)
        shell = pexpect.spawn("bash --norc --noediting -i", cwd=jobs.folder, env=environment, timeout=PATIENCE)
        shell.expect("<0> ")
        shell.watch = lambda source, options="": shell.sendline(
            f"{HANGDOC} run {options} -- {sys.executable} {shlex.quote(str(jobs.script(source)))}"
        )
        yield shell
        for stat in procfs.tree([shell.pid])[1:]:
            with suppress(ProcessLookupError):  # The end of one may have ended the next.
                os.kill(stat.pid, signal.SIGKILL)
        shell.close(force=True)

    def test_the_job_sees_a_terminal_and_its_bytes_are_unchanged(self, shell):
        shell.watch(r"import os; os.write(1, b'[%d%d%d]\r\x1b[31m50%%\n' % tuple(map(os.isatty, range(3))))")

        shell.expect_exact(b"[111]\r\x1b[31m50%\r\n<0> ")

    def test_a_new_size_reaches_the_job(self, shell):
        shell.watch("""
            import os, signal
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
            while True:
                print("size", *os.get_terminal_size(1), flush=True)
                signal.sigwait([signal.SIGWINCH])
        """)
        shell.expect("size 80 24")
        shell.setwinsize(40, 132)

        shell.expect("size 132 40")

    def test_ctrl_c_interrupts_once(self, shell):
        shell.watch("""
            import time
            try:
                print("ready", flush=True)
                time.sleep(600)
            except KeyboardInterrupt:
                print("caught", input("more? "))
        """)
        shell.expect("ready")
        shell.sendintr()
        shell.expect_exact("more? ")
        shell.sendline("no")

        shell.expect("caught no\r\n<0> ")

    def test_ctrl_z_stops_the_job_and_fg_resumes_it(self, shell):
        shell.watch("for _ in range(2): print('got', input('word? '))")
        for word in ("one", "two"):
            shell.expect_exact("word? ")
            shell.sendcontrol("z")
            shell.expect("Stopped.*<148> ")
            shell.sendline("fg")
            until(lambda: all(stat.state != "T" for stat in procfs.tree([shell.pid])), "the job to resume")
            shell.sendline(word)
            shell.expect(f"got {word}")

        shell.expect("<0> ")

    def test_modes_set_through_standard_output_reach_the_keyboard(self, shell):
        shell.watch("import os, tty; tty.setcbreak(1); print('ready', flush=True); print('key', os.read(0, 1))")
        shell.expect("ready")
        shell.send("q")
        shell.expect("key b'q'.*<0> ")
        shell.sendline("stty -a")

        shell.expect(" icanon ")

    @pytest.mark.parametrize(("setting", "expected"), [("", b"\x1b[1;31mHUNG\x1b[0m"), ("1", b"\nHUNG  ")])
    def test_the_report_is_coloured_unless_no_color_is_set(self, jobs, shell, setting, expected):
        shell.sendline(f"export NO_COLOR={setting}")
        shell.watch(STARVED, "--stall 1")

        shell.expect_exact(expected)
        shell.expect("<124> ")
        assert len(reports(jobs)) == 1
