import os
import subprocess
import sys

import pytest

from hangdoc import api
from hangdoc.capture.environment import versions
from tests.support.jobs import HANGDOC


@pytest.fixture
def python(tmp_path):
    """In an environment whose TensorFlow must not be imported."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    for name in ("tensorflow-2.99.1", "keras-3.98.0", "nvidia_cudnn_cu12-9.3.0.75", "private_project-1.0"):
        (site / f"{name}.dist-info").mkdir()
    (platform := site / "tensorflow/python/platform").mkdir(parents=True)
    (platform / "build_info.py").write_text("raise SystemExit; info = [('cuda_version', '12.5.1')]")
    return tmp_path / "env/bin/python"


def test_versions_and_listed_variables_are_read_from_outside(jobs, python):
    variables = {"NCCL_DEBUG": "INFO", "NCCL_AUTH_TOKEN": "abc", "TF_VAR_db": "x", "EDITOR": "ed"}
    job = jobs.python("import signal; print('ready', flush=True); signal.pause()", python, env=variables).says("ready")
    incident = api.capture(job.pid, observe=0)
    known = incident.environment
    assert dict(known.packages) == {"tensorflow": "2.99.1", "keras": "3.98.0", "nvidia-cudnn-cu12": "9.3.0.75"}
    assert (known.cuda, known.cudnn) == ("12.5.1 (TensorFlow's build)", "9.3.0.75")
    assert dict(known.variables) == {"NCCL_DEBUG": "INFO", "NCCL_AUTH_TOKEN": "[redacted]"}
    assert "- TensorFlow: `2.99.1`\n- Keras: `3.98.0`\n- Python: `3." in api.render(incident)


def test_a_job_that_dies_at_once_still_has_its_versions_and_loses_its_secrets(jobs, python):
    script = jobs.script("import os; print(os.environ['MY_TOKEN']); bytearray(1 << 60)")
    variables = {"MY_TOKEN": "s3cr3t-value", "PATH": f"{python.parent}:{os.environ['PATH']}"}
    assert jobs.start(HANGDOC, "run", "--", "python", script, env=variables).wait(60) == 1
    incident = api.load(jobs.folder / "hangdoc-reports")
    assert ("tensorflow", "2.99.1") in incident.environment.packages
    assert "[redacted]" in incident.snapshot.log_tail


def test_a_loaded_library_wins_over_a_wheel_of_another_version():
    loaded = versions.loaded_libraries(["/usr/lib/libcudart.so.11.8.89", "/x/nvidia/cudnn/lib/libcudnn.so.9"])
    wheels = {"nvidia_cuda_runtime_cu12": "12.5.82", "nvidia_cudnn_cu12": "9.3.0.75"}
    assert [versions.gpu_library(name, loaded, wheels, {}) for name in ("cuda", "cudnn")] == ["11.8.89", "9.3.0.75"]


def test_a_fifo_in_a_files_place_is_not_opened(tmp_path):
    (tmp_path / "etc").mkdir()
    os.mkfifo(tmp_path / "etc/os-release")
    assert versions.distribution(str(tmp_path)) == ""
