"""Each file under deploy/ passes its own tool, and agrees with the program and the others."""

import json
import re
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from mixable.config import load_config
from tests.deploy.tools import DEPLOY, tool
from tests.needs import ROOT

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
UNIT = (DEPLOY / "systemd/mixable.service").read_text()
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
MANIFESTS = {
    manifest["kind"]: manifest
    for manifest in yaml.safe_load_all((DEPLOY / "kubernetes/mixable.yaml").read_text())
}
POD = MANIFESTS["Deployment"]["spec"]["template"]["spec"]


def test_the_dockerfile_is_clean_and_ends_as_a_plain_user():
    assert tool("dockerfile-utils", "lint", DEPLOY / "Dockerfile").strip() == ""
    user = re.findall(r"^USER (\d+)", DOCKERFILE.rpartition("FROM")[2], re.MULTILINE)
    assert [int(number) for number in user] == [POD["securityContext"]["runAsUser"]] != [0]
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for line in re.findall(r"^COPY (?!--from)(.*)", DOCKERFILE, re.MULTILINE):
        for source in line.split()[:-1]:
            assert (ROOT / source).exists() and f"!{source}" in allowed, source


def test_compose_is_valid_and_publishes_on_loopback_only():
    tool("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--quiet")
    for service in COMPOSE.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for volume in service["volumes"]:
            assert not volume.startswith(".") or (DEPLOY / volume.split(":")[0]).exists()


@pytest.mark.parametrize("kind", MANIFESTS)
def test_manifests_meet_the_kubernetes_schemas(kind):
    kubernetes_validate.validate(MANIFESTS[kind], "1.33", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(MANIFESTS[kind] | {"specc": {}}, "1.33", strict=True)


def test_systemd_finds_nothing_to_say_of_the_unit(tmp_path):
    unit = tmp_path / "mixable.service"
    text = UNIT.replace("/opt/mixable/bin", str(Path(sys.executable).parent))
    unit.write_text(re.sub(r"^#(?=\w+=)", "", text, flags=re.MULTILINE))
    assert "mixable" not in tool("systemd-analyze", "verify", unit)


def test_the_configurations_load_and_agree_on_port_and_shutdown(tmp_path, monkeypatch):
    for variable, value in re.findall(r"(MIXABLE_\w+)=(\S+)", DOCKERFILE):
        monkeypatch.setenv(variable, value)
    in_cluster = tmp_path / "mixable.toml"
    in_cluster.write_text(MANIFESTS["ConfigMap"]["data"]["mixable.toml"])
    scraping = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    for config in map(load_config, [in_cluster, DEPLOY / "mixable.toml"]):
        assert config.http.host == "0.0.0.0"
        assert config.http.port == POD["containers"][0]["ports"][0]["containerPort"]
        assert config.http.port == scraping["scrape_configs"][0]["dns_sd_configs"][0]["port"]
        assert config.runtime.seconds("shutdown_timeout") + 5 <= min(
            POD["terminationGracePeriodSeconds"],
            int(COMPOSE["mixable"]["stop_grace_period"].removesuffix("s")),
            int(re.search(r"TimeoutStopSec=(\d+)", UNIT)[1]),
        )


def test_dashboard_panels_do_not_overlap():
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    cells = [
        (box["x"] + across, box["y"] + down)
        for box in (panel["gridPos"] for panel in panels)
        for across in range(box["w"])
        for down in range(box["h"])
    ]
    assert len(set(cells)) == len(cells) > 0
