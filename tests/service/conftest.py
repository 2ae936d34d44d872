import pytest

pytest.register_assert_rewrite("tests.service.deployment")

from tests.service.deployment import Deployment  # noqa: E402


@pytest.fixture
def deployment(tmp_path, transport_url, deployment_name):
    deployed = Deployment(tmp_path, transport_url, deployment_name)
    yield deployed
    deployed.close()
