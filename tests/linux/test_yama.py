"""A plain user, on a kernel that restricts tracing."""

import pytest

from tests.support.jobs import PROGRAMS
from tests.support.machine import Machine

pytestmark = pytest.mark.heavy

TREE, EXITING = (f"python {PROGRAMS}/machine/{name}.py" for name in ("tree", "exiting"))
REMEDIES = {
    1: "Yama's ptrace_scope is 1, which allows only ancestors; "
    "start the job with `hangdoc run`, or run hangdoc with sudo",
    2: "Yama's ptrace_scope is 2, which needs CAP_SYS_PTRACE; run hangdoc with sudo",
    3: "Yama's ptrace_scope is 3, which forbids all tracing; lower it in /etc/sysctl.d and reboot",
}


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """By scope. Scope 3 cannot be lowered again, so that takes a new machine."""
    booted = []

    def under(scope):
        change = f"echo {scope} > /proc/sys/kernel/yama/ptrace_scope"
        if not booted or booted[-1].as_root(change).status:
            booted.append(Machine(tmp_path_factory.mktemp("machine")))
            booted[-1].set_up(change)
        return booted[-1]

    yield under
    for machine in booted:
        machine.close()


def kinds(process):
    return {frame["kind"] for thread in process["threads"] for frame in thread["frames"]}


def test_run_captures_the_whole_tree(machines):
    machine = machines(1)
    result = machine.case(f"hangdoc run --stall 60 -- sh -c '{TREE}; true'")
    print(result.output)
    report = machine.reports()[-1]
    assert result.status == 124
    waiting = [p for p in report["processes"] if "wait_for_ever" in str(p["threads"])]
    assert len(waiting) == 3
    assert [process["name"] for process in report["processes"]].count("sh") > 1
    for process in report["processes"]:
        assert (kinds(process), process["gaps"]) == ({"native", *["python"] * (process["name"] == "python")}, [])
    assert report["verdict"] == "hung"


@pytest.mark.parametrize("scope", [1, 2, 3])
def test_attach_gives_what_it_can_and_the_remedy(machines, scope):
    machine = machines(scope)
    script = f"""
        {EXITING} still 2> log &
        until grep -q MemoryError log; do sleep 0.1; done
        hangdoc attach $!; status=$?
        kill $!; exit $status
    """
    result = machine.case(script)
    print(result.output)
    (report,) = machine.reports()
    (process,) = report["processes"]
    assert (result.status, report["verdict"], len(process["threads"])) == (1, "stalled", 2)
    assert [event["library"] for event in report["oom"]] == ["python"]
    assert REMEDIES[scope] in result.output


def test_job_without_the_hook_is_told_why(machines):
    machine = machines(1)
    result = machine.case(f"hangdoc run --no-hook --stall 5 --kill-after 5 -- sh -c '{EXITING} still; true'")
    assert "it has not loaded the hook" in " ".join(result.output.split())


@pytest.mark.parametrize("scope", [2, 3])
@pytest.mark.parametrize(("thread", "verdict"), [("still", "hung"), ("ticks", "stalled")])
def test_exit_on_an_oom_without_tracing(machines, scope, thread, verdict):
    machine = machines(scope)
    ending = "--kill-after 15" if verdict == "stalled" else ""
    result = machine.case(f"hangdoc run --stall 5 {ending} -- {EXITING} {thread}")
    print(result.output)
    reports = machine.reports()
    assert (result.status, {report["verdict"] for report in reports}) == (124, {verdict})
    assert reports[-1]["oom"][0]["asked_at"]["file"].endswith("exiting.py")
    assert REMEDIES[scope] in " ".join(reports[-1]["processes"][0]["gaps"])
