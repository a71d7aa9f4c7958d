"""A gloo job of three ranks under real launchers, all inside namespaces of the test's own."""

import os
import shlex
import shutil

import pytest

from tests.support.jobs import HANGDOC, PROGRAMS, ROOT
from tests.support.pythons import require
from tests.support.watching import environment_with, reports, status

pytestmark = pytest.mark.heavy

SLURM_CONFIGURATION = """
ClusterName=test
SlurmctldHost=node(10.77.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.socket,cred_expire=10
CredType=cred/munge
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SchedulerParameters=sched_interval=1
SlurmdParameters=config_overrides
NodeName=node NodeAddr=10.77.0.1 CPUs=3 State=UNKNOWN
PartitionName=all Nodes=node Default=YES State=UP
"""
START_SLURM = """
mount -t tmpfs none /sys/fs/cgroup; mount -t tmpfs none /run; mkdir /run/state /run/spool
export SLURM_CONF=$PWD/slurm.conf
head -c 64 /dev/urandom > /run/key; chmod 600 /run/key
munged -f --key-file /run/key --socket /run/munge.socket --pid-file /run/m.pid --log-file /run/m.log --seed-file /run/s
slurmctld -D > slurmctld.log 2>&1 &
slurmd -D > slurmd.log 2>&1 &
until sinfo -h -o %t 2>/dev/null | grep -qx idle; do sleep 0.2; done
"""
# Slurm holds a requeued job back for `cred_expire`. Started sooner, it may be refused for its revoked credential.
AWAIT_THE_QUEUE = "while squeue -h | grep -q .; do sleep 1; done; cat job.log"
HOST = """
hostname node; mount --bind hosts /etc/hosts
ip link add wire0 type veth peer name wire1; ip addr add 10.77.0.1/24 dev wire0
for link in lo wire0 wire1; do ip link set $link up; done
"""


def launch(jobs, launcher, fault, restarts=False):
    require(os.geteuid() == 0, "root")
    python = environment_with("torch")
    worker = shlex.join([python, str(PROGRAMS / "ranks/gloo_worker.py"), fault])
    jobs.script("127.0.0.1 localhost\n10.77.0.1 node\n", "hosts")
    if restarts:
        worker = shlex.join([python, str(PROGRAMS / "ranks/hangs_once.py"), fault])
    if launcher == "torchrun":
        again = "--max-restarts 2" * restarts
        command = f"{python} -m torch.distributed.run --nproc-per-node 3 {again} --no-python hangdoc run -- {worker}"
    elif launcher == "mpirun":
        require(shutil.which("mpirun"), "mpirun")
        options = "--allow-run-as-root --oversubscribe --bind-to none -x MASTER_ADDR=localhost -x MASTER_PORT=29500"
        command = f"mpirun {options} -n 3 hangdoc run -- {worker}"
    else:
        require(shutil.which("srun"), "Slurm")
        jobs.script(SLURM_CONFIGURATION, "slurm.conf")
        jobs.script("CgroupPlugin=cgroup/v1\n", "cgroup.conf")
        command = (
            f"{START_SLURM}\nsbatch --wait -o job.log {ROOT}/examples/train.sbatch {worker}; s=$?; cat job.log; exit $s"
        )
        if restarts:
            command = f"{START_SLURM}\nsbatch -o job.log {ROOT}/examples/requeue.sbatch {worker}\n{AWAIT_THE_QUEUE}"
    path = f"{os.path.dirname(HANGDOC)}:{os.environ['PATH']}:/usr/sbin"
    variables = os.environ | {"PATH": path, "HANGDOC_STALL": "4", "HANGDOC_GRACE": "1"}
    if launcher == "srun":
        variables["WORLD_SIZE"] = "3"  # Many batch scripts export this, and no RANK.
    namespaces = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--uts"]
    return jobs.start(*namespaces, "bash", "-c", f"{HOST}\n{command}\nexit $?", env=variables)


@pytest.mark.parametrize("launcher", ["torchrun", "mpirun", "srun"])
class TestLauncher:
    def test_a_rank_that_skips_a_step_is_named_and_all_end(self, jobs, launcher):
        job = launch(jobs, launcher, "skip")

        assert status(job) != 0
        [report] = reports(jobs)
        assert (report["verdict"], report["findings"][0]["family"]) == ("hung", "collective-stall"), job.output
        assert report["ranks"] == "ranks 0, 2 wait in all_reduce 3; rank 1 finished 2, and is at faults.py:14"

    def test_a_rank_that_runs_out_of_memory_is_named_and_all_end(self, jobs, launcher):
        job = launch(jobs, launcher, "oom")

        assert status(job) != 0
        [report] = reports(jobs)
        assert [event["rank"] for event in report["oom"]] == [1], job.output
        assert "rank 1 is gone, after running out of memory" in report["ranks"]

    def test_a_slow_rank_ends_nothing(self, jobs, launcher):
        job = launch(jobs, launcher, "slow")

        assert (status(job), job.output.count("finished"), reports(jobs)) == (0, 3, []), job.output


@pytest.mark.parametrize(("launcher", "fault"), [("torchrun", "waits"), ("srun", "waits"), ("srun", "dies")])
def test_the_launcher_starts_again_what_hangdoc_has_ended(jobs, launcher, fault):
    job = launch(jobs, launcher, fault, restarts=True)

    assert (status(job, 400), job.output.count("finished attempt 1")) == (0, 3), job.output
    # The dead rank's orphan might still answer, so the others are first reported, and then ended by --kill-after.
    verdicts = ["exited", "stalled"] if fault == "dies" else ["hung"]
    assert sorted(report["verdict"] for report in reports(jobs)) == verdicts
