"""Each file is checked by the tool that reads it."""

import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.deploy.services import (
    DEPLOY,
    TOKEN,
    compose_config,
    manifests,
    need,
    output,
    site_container,
    site_unit,
    systemd_services,
)
from tests.manual import check_usage


def test_compose_keeps_ports_on_loopback_and_data_on_volumes(tmp_path):
    services = compose_config(tmp_path)
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert all("healthcheck" in service for service in services.values())
    (volume,) = services["kafka"]["volumes"]
    assert (volume["type"], volume["target"]) == ("volume", services["kafka"]["environment"]["KAFKA_LOG_DIRS"])
    tested = ElementTree.parse(DEPLOY / "kafka/pom.xml").find(".//{*}dependency/{*}version").text
    assert services["kafka"]["image"] == f"apache/kafka:{tested}"


def test_compose_opens_only_a_listener_with_tls_and_a_login_to_other_machines(tmp_path):
    def open_ports(**options):
        kafka = compose_config(tmp_path, f"ACTIONSTREAM_WEB_TOKEN={TOKEN}\nKAFKA_ADDRESS=192.0.2.7\n", **options)[
            "kafka"
        ]
        return [port["target"] for port in kafka["ports"] if port["host_ip"] != "127.0.0.1"], kafka["environment"]

    assert open_ports()[0] == []
    ports, environment = open_ports(remote="192.0.2.7")
    assert ports == [9094]
    assert "REMOTE://192.0.2.7:9094" in environment["KAFKA_ADVERTISED_LISTENERS"]
    assert "REMOTE:SASL_SSL" in environment["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"]


def test_compose_will_not_start_without_a_token(tmp_path):
    with pytest.raises(AssertionError, match="16 or more random characters"):
        compose_config(tmp_path, env="")


def test_kubernetes_pods_are_not_root_and_only_workers_have_replicas():
    deployments, claims, maps = manifests("Deployment"), manifests("PersistentVolumeClaim"), manifests("ConfigMap")
    user = int(re.search(r"^USER (\d+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1])
    assert user > 0
    assert [name for name, each in deployments.items() if "replicas" in each["spec"]] == ["actionstream-worker"]
    for deployment in deployments.values():
        pod = deployment["spec"]["template"]["spec"]
        assert (pod["enableServiceLinks"], pod["securityContext"]["runAsUser"]) == (False, user)
        assert {mount["name"] for mount in pod["containers"][0]["volumeMounts"]} == {v["name"] for v in pod["volumes"]}
        for volume in pod["volumes"]:
            source = volume.get("persistentVolumeClaim", {}).get("claimName") or volume.get("configMap", {}).get("name")
            assert "emptyDir" in volume or source in claims | maps


def test_systemd_has_nothing_to_say_about_the_units(tmp_path):
    units = shutil.copytree(DEPLOY / "systemd", tmp_path / "units")
    for unit in units.glob("*.service"):  # it checks that the program exists
        unit.write_text(unit.read_text().replace("/opt/actionstream/bin/actionstream", sys.executable))
    names = [str(unit) for unit in units.iterdir() if unit.is_file()]
    done = subprocess.run([need("systemd-analyze"), "verify", *names], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "actionstream" in line]) == (0, [])


def test_prometheus_takes_the_configuration_and_its_alerts_fire(pytestconfig):
    assert "rules found" in output(need("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output("promtool", "test", "rules", pytestconfig.rootpath / "tests/deploy/prometheus_cases.yml")


def test_cameras_read_the_weights_from_where_the_installation_put_them(tmp_path):
    fetching = r"ACTIONSTREAM_WEIGHTS=(/opt/actionstream/\S+) \S+/actionstream weights$"
    _, build, image = (DEPLOY / "Dockerfile").read_text().split("\nFROM ")
    assert re.findall(r"^ENV .*ACTIONSTREAM_WEIGHTS=(\S+)", image, re.M) == [re.search(fetching, build, re.M)[1]]
    installed = re.search(fetching, (DEPLOY.parent / "docs/deploying.md").read_text(), re.M)[1]
    for unit in (systemd_services(tmp_path)["camera"], site_unit()):
        assert unit.environment["ACTIONSTREAM_WEIGHTS"] == installed


def test_one_machine_runs_the_site_with_its_data_on_a_volume():
    """tests/accidents/test_site.py starts both."""
    container = site_container()
    assert container.mounts == [container.environment["ACTIONSTREAM_DATA"]]
    for words in (["actionstream", *container.arguments], ["actionstream", *site_unit().arguments], *container.checks):
        check_usage(" ".join(words))
