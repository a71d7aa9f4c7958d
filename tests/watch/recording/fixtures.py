"""The trials whose recordings are fixtures. Run as a module, this records them afresh."""

import gzip
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hangdoc.watch.recording.file import NAME
from tests.support import frameworks, trials
from tests.support.jobs import ROOT, Jobs
from tests.support.pythons import CACHE
from tests.support.watching import status
from tests.watch.recording import scenes

FOLDER = ROOT / "tests/fixtures/recordings"
RECORDED = [
    "hang_async_consumer_failed",
    "hang_dead_simulator_pipe_open",
    "hang_exit_flushes_unread_queue",
    "hang_filter_full_both_ways",
    "hang_flock_taken_twice",
    "hang_fork_inherits_executor",
    "hang_input_pipe_never_closed",
    "hang_join_while_holding_lock",
    "hang_keras_loader_leaks_slots",
    "hang_library_destructor_joins",
    "hang_loader_lock_against_gil",
    "hang_log_fifo_has_no_reader",
    "hang_nested_pool_map",
    "hang_oom_atexit_awaits_server",
    "hang_oom_exit_joins_process",
    "hang_oom_in_one_replica",
    "hang_pool_cannot_unpickle_error",
    "hang_signal_handler_takes_lock",
    "hang_spin_lock_leaked",
    "hang_task_done_skipped",
    "ok_alarm_breaks_self_deadlock",
    "ok_asyncio_awaits_subprocess",
    "ok_asyncio_server_without_clients",
    "ok_condition_waiter_is_not_holder",
    "ok_flock_lent_to_child",
    "ok_full_pipe_drained_later",
    "ok_gil_held_through_sleep",
    "ok_manager_event_set_by_sibling",
    "ok_native_loop_like_a_spin",
    "ok_native_ring_with_deadline",
    "ok_oom_exit_waits_for_archiver",
    "ok_oom_producer_retries",
    "ok_pool_retires_workers",
    "ok_posix_timer_calls_back",
    "ok_redirected_output_sets_event",
    "ok_shell_pipeline",
    "ok_shell_watchdog_subshell",
    "ok_xargs_sweep",
]
IN_FRAMEWORKS = [f"{outcome}_in_{name}" for outcome in ("hang", "ok") for name in frameworks.COMMANDS]
PATIENCE = 400


def start(jobs, name):
    if name in scenes.SCENES:
        return scenes.start(jobs, name, "--record", "looks")
    if name in IN_FRAMEWORKS:
        return frameworks.start_case(jobs, name.partition("_in_")[2], name.startswith("hang"), "--record", "looks")
    return trials.start(jobs, name, "--record", "looks")


def record(name):
    with tempfile.TemporaryDirectory() as folder:
        jobs = Jobs(Path(folder))
        try:
            job = start(jobs, name)
            assert status(job, PATIENCE) == (124 if name.startswith("hang") else 0), job.output
        finally:
            jobs.end()
        pack(without_this_machine(Path(folder, "looks"), folder), FOLDER / f"{name}.gz")
    print("recorded", name, flush=True)


def without_this_machine(recording, folder):
    """The lines of a recording, with this machine's folders and name replaced."""
    text = gzip.decompress(recording.read_bytes()).decode()
    places = {folder: "/job", sys.prefix: "/opt/venv", sys.base_prefix: "/opt/python", str(ROOT): "/src"}
    places |= {str(CACHE): "/opt/environments"}
    for real, neutral in {**places, f'"{os.uname().nodename}"': '"host"', os.uname().release: "6.1.0"}.items():
        text = text.replace(real, neutral)
    return text.encode()


def pack(lines, path):
    """Save lines as a recording. One gzip member for all of them is much smaller than one for each."""
    with path.open("wb") as file, gzip.GzipFile(NAME, "wb", fileobj=file, mtime=0) as member:
        member.write(lines)


if __name__ == "__main__":
    # The programs get none of the caller's variables, so none can reach a fixture.
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, QUIET_SECONDS=trials.QUIET_SECONDS)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(record, sys.argv[1:] or [*RECORDED, *scenes.SCENES, *IN_FRAMEWORKS]))
