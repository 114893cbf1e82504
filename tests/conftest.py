import gc
import os
import signal
from pathlib import Path
from tempfile import mkdtemp

import hypothesis
import pytest

# The tests run side by side already.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

hypothesis.settings.register_profile(
    "suite", derandomize=True, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("suite")


def pytest_collection_finish():
    """Many tests prove in this process, so it collects garbage as a worker does."""
    from ahat.check.workers import COLLECT_AFTER

    gc.set_threshold(COLLECT_AFTER)
    gc.freeze()


@pytest.fixture(autouse=True)
def no_race(monkeypatch):
    """On a slow machine the reference would answer in place of the engine that a test is about."""
    monkeypatch.setattr("ahat.race.HEAD_START", float("inf"))


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    """Pytest lists all its folders to number each new one, so thousands of caches stay out of its sight."""
    return tmp_path_factory.mktemp("caches")


@pytest.fixture(autouse=True)
def cache_folder(caches, monkeypatch):
    """No test sees the verdicts of another, or the user's."""
    folder = Path(mkdtemp(dir=caches))
    monkeypatch.setenv("AHAT_CACHE", str(folder))
    return folder


@pytest.fixture
def command_folder(tmp_path, monkeypatch):
    """To run the command in this process, whose handler for SIGTERM it replaces."""
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)
