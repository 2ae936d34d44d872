import os

import pytest
from hypothesis import HealthCheck, settings

from mixable.compiler import calls
from tests.brokers import broker, deployment_name, locked, own_broker, transport_url  # noqa: F401

# The tests start hundreds of processes, and each would compile all its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """More than there are cores, because the service's tests mostly wait."""
    return min(os.cpu_count() + 2, 8)


@pytest.fixture(scope="session", autouse=True)
def compile_each_kernel_once(tmp_path_factory):
    """A worker that needs what another is compiling waits, and then finds it in the cache."""
    folder, compile_ = tmp_path_factory.getbasetemp().parent, calls._compile

    def in_turn(dispatcher, signature):
        with locked(folder / f"{dispatcher.py_func.__qualname__}.lock"):
            return compile_(dispatcher, signature)

    calls._compile = in_turn
