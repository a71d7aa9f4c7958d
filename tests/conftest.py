import os
import signal

import pytest

from hangdoc.watch.alerts.alerts import SET_BY_THOSE_WHO_CLEAN_UP
from tests.support.jobs import Jobs
from tests.support.pythons import require_tensorflow


def pytest_configure():
    """Under `&` or nohup these are ignored, and jobs would inherit that. A handler is not inherited."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def jobs(tmp_path):
    started = Jobs(tmp_path)
    yield started
    started.end()


@pytest.fixture
def with_tensorflow():
    require_tensorflow()


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test reads the developer's configuration or writes to their state."""
    for variable in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "HANGDOC_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("home")))


@pytest.fixture(autouse=True, scope="session")
def no_runner():
    """hangdoc and pytest both act differently under a CI runner or a scheduler, so a test that wants one names it."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in list(os.environ):
            if variable in (*SET_BY_THOSE_WHO_CLEAN_UP, "BUILD_NUMBER") or variable.startswith(("GITHUB_", "SLURM_")):
                patch.delenv(variable)
        yield
