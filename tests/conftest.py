import os
import signal

import hypothesis
import pytest

# The tests run side by side already.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

hypothesis.settings.register_profile(
    "suite", derandomize=True, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("suite")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """No test sees the verdicts of another, or the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("AHAT_CACHE", str(folder))
    return folder


@pytest.fixture
def command_folder(tmp_path, monkeypatch):
    """To run the command in this process, whose handler for SIGTERM it replaces."""
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)
