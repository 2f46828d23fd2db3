import os
import signal

os.environ.setdefault("OMP_NUM_THREADS", "1")  # test processes run side by side

import pytest
from hypothesis import HealthCheck, settings

import udoppler

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    os.environ["UDOPPLER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_reaches_commands():
    """A test run in the background ignores SIGINT, and the commands that it starts would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache for one test."""
    monkeypatch.setenv("UDOPPLER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return udoppler.simulate(tmp_path_factory.mktemp("simulated") / "data", sites=4, recordings=16, seconds=5.2)


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return udoppler.simulate(tmp_path_factory.mktemp("unseen") / "data", sites=3, recordings=16, seconds=2.56, seed=1)


@pytest.fixture(scope="session")
def model_folder(simulated, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "model"
    udoppler.train(simulated, steps=200, settings={"batch_size": 32}, out=out)
    return out


@pytest.fixture(scope="session")
def model(model_folder):
    return udoppler.load(model_folder)


@pytest.fixture(scope="session")
def exported(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported") / "model.onnx"
    model.export(out)
    return out
