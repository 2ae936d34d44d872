import os

from hypothesis import HealthCheck, settings

from tests.brokers import broker, deployment_name, own_broker, transport_url  # noqa: F401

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
