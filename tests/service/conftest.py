import pytest


@pytest.fixture
def deployment(tmp_path, transport_url, deployment_name):
    from tests.service.deployment import Deployment

    deployed = Deployment(tmp_path, transport_url, deployment_name)
    yield deployed
    deployed.close()
