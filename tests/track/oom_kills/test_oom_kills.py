"""Real kills by the kernel's OOM killer."""

import itertools
from contextlib import closing

import pytest

from hangdoc.parse.oom.log import OomLog
from tests.support.jobs import PROGRAMS
from tests.support.machine import Machine

pytestmark = pytest.mark.heavy

HUNGRY = f"python {PROGRAMS}/machine/hungry.py"
LIMIT = 300 << 20
MOUNTS = {
    1: "mount -t cgroup -o memory none /sys/fs/cgroup",
    2: "mount -t cgroup2 none /sys/fs/cgroup; echo +memory > /sys/fs/cgroup/cgroup.subtree_control",
}
NUMBERS = itertools.count()


def boot(tmp_path_factory, version):
    with closing(Machine(tmp_path_factory.mktemp("machine"))) as machine:
        machine.set_up(f"/busybox {MOUNTS[version]}; echo 0 > /proc/sys/kernel/yama/ptrace_scope")
        machine.version = version
        yield machine


@pytest.fixture(scope="module")
def v1(tmp_path_factory):
    yield from boot(tmp_path_factory, 1)


@pytest.fixture(scope="module")
def v2(tmp_path_factory):
    yield from boot(tmp_path_factory, 2)


@pytest.fixture(params=["v2", "v1"])
def either(request):
    return request.getfixturevalue(request.param)


def limited(machine):
    """The file of PIDs of a new group, whose limit is its parent's, as under a scheduler."""
    job = f"/sys/fs/cgroup/job{next(NUMBERS)}"
    settings = {
        1: f"echo {LIMIT} > {job}/memory.limit_in_bytes",
        2: f"echo {LIMIT} > {job}/memory.max; echo +memory > {job}/cgroup.subtree_control",
    }
    machine.set_up(f"mkdir -p {job}/step; {settings[machine.version]}; chmod 666 {job}/step/cgroup.procs")
    return f"{job}/step/cgroup.procs"


def the_kill(machine, result, certainty="yes"):
    print(result.output)
    (report,) = machine.reports()
    (kill,), (event,) = report["kills"], report["oom"]
    assert (kill["for_memory"], event["severity"], event["presumed"]) == (certainty, "kill", certainty != "yes")
    return report, kill, event


def test_main_process_that_leaks(either):
    result = either.case(f"exec hangdoc run -- {HUNGRY} main leak", cgroup=limited(either))
    report, kill, event = the_kill(either, result)
    assert (report["verdict"], report["status"], report["findings"][0]["id"]) == ("exited", -9, "oom-kill")
    assert (kill["pid"], kill["limit_bytes"], event["growth"]) == (report["processes"][0]["pid"], LIMIT, "leak")
    assert f"/step (v{either.version}) rose" in either.page()
    assert "kernel's log" not in either.page()
    assert report["findings"][0]["culprits"][0]["function"] == "leak"
    log = OomLog()
    log.feed(result.output[result.output.index("EXITED") :].removesuffix("Killed\n").encode())
    assert log.events() == []


def test_worker_that_leaks(either):
    result = either.case(f"hangdoc run -- {HUNGRY} worker leak", cgroup=limited(either))
    report, kill, event = the_kill(either, result)
    assert result.status == 1
    assert kill["pid"] != report["processes"][0]["pid"]
    assert (event["growth"], event["asked_at"]["function"]) == ("leak", "leak")


def test_spike_with_the_kernels_log(v2):
    result = v2.case(f"hangdoc run -- {HUNGRY} main spike", user=0, cgroup=limited(v2))
    _, kill, event = the_kill(v2, result)
    assert "the kernel's log names it" in kill["evidence"]
    assert event["asked_at"]["function"] == "spike"


def test_pool_that_hangs_for_its_lost_worker(v2):
    result = v2.case(f"hangdoc run --stall 10 --kill-after 10 -- {HUNGRY} pool spike", cgroup=limited(v2))
    report, _, _ = the_kill(v2, result)
    assert result.status == 124
    assert [finding["family"] for finding in report["findings"]][-1] == "out-of-memory"


def test_child_of_a_shell(v2):
    result = v2.case(f"hangdoc run -- sh -c '{HUNGRY} main leak; exit $?'", cgroup=limited(v2))
    _, kill, _ = the_kill(v2, result)
    assert (result.status, kill["name"]) == (137, "python")


def test_kill_before_the_watcher_has_started(v2):
    result = v2.case("hangdoc run -- dd if=/dev/zero of=/dev/null bs=600M count=1", cgroup=limited(v2))
    the_kill(v2, result)


def test_whole_machine_runs_out(v2):
    result = v2.case("hangdoc run -- python -c \"kept = [b'x' * (1 << 24) for _ in range(999)]\"", user=0)
    _, kill, _ = the_kill(v2, result)
    assert "the machine's memory" in v2.page()
    assert "the oom_kill count of the whole machine rose" in kill["evidence"]


@pytest.mark.parametrize("who", ["main", "worker"])
def test_job_that_hangdoc_did_not_start(v2, who):
    script = f"""
        sh -c 'echo $$ > {limited(v2)}; exec {HUNGRY} {who} leak' &
        python {PROGRAMS}/machine/bystander.py $!
    """
    v2.set_up("chmod 666 /sys/fs/cgroup/cgroup.procs")
    report, kill, event = the_kill(v2, v2.case(script))
    assert (kill["pid"] == report["processes"][0]["pid"]) == (who == "main")
    assert (kill["limit_bytes"], event["asked_at"]["function"]) == (LIMIT, "leak")


def test_guarded_job(v2):
    result = v2.case(f"{HUNGRY} main leak guard 2>&1 | cat", cgroup=limited(v2))
    _, _, event = the_kill(v2, result)
    assert event["asked_at"]["function"] == "leak"


def test_guarded_job_that_goes_on_without_its_worker(v2):
    script = f"""
        {HUNGRY} pool leak guard 2> log &
        until grep -q 'before the end' log; do sleep 1; done
        kill $!; cat log
    """
    output = v2.case(script, cgroup=limited(v2)).output
    assert "a process of the job died for lack of memory" in output
    assert "(python) was killed for lack of memory" in output


def test_plain_kill_is_none_though_the_group_had_one_before(either):
    group = limited(either)
    assert either.case("dd if=/dev/zero of=/dev/null bs=600M count=1", cgroup=group).status == 137
    assert either.case(f"hangdoc run -- {HUNGRY} main kill", cgroup=group).status == 137
    assert either.reports() == []


def test_plain_kill_while_another_group_has_one(v2):
    neighbour = f"sh -c 'echo $$ > {limited(v2)}; exec dd if=/dev/zero of=/dev/null bs=600M count=1'"
    script = f"{neighbour}; echo neighbour $?; kill -9 $$"
    result = v2.case(f"cat > job.sh <<'END'\n{script}\nEND\nhangdoc run -- sh job.sh", user=0, cgroup=limited(v2))
    assert "neighbour 137" in result.output
    assert v2.reports() == []


def test_automatic_limit_turns_the_kill_into_an_exception(either):
    result = either.case(f"hangdoc run --memory-limit auto -- {HUNGRY} main leak now", cgroup=limited(either))
    (report,) = either.reports()
    (event,) = report["oom"]
    assert (result.status, event["severity"], report["kills"]) == (1, "error", [])
    assert LIMIT / 2 < event["limit_bytes"] < LIMIT
    assert "kept[*]" in either.page()
