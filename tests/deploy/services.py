"""What each kind of deployment would run, as its own tool reads it."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
TOKEN = "a-token-for-the-tests"


@dataclass
class Service:
    arguments: list[str]
    environment: dict[str, str]
    checks: list[list[str]] = field(default_factory=list)
    mounts: list[str] | None = None  # in a container, the only places that it can read files from or write to


def need(program):
    return shutil.which(program) or pytest.skip(f"needs {program}")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_config(folder, env=f"ACTIONSTREAM_WEB_TOKEN={TOKEN}\n", remote=None):
    shutil.copy(DEPLOY / "compose.yaml", folder)
    (folder / ".env").write_text(env)
    if remote:
        for name in ("compose.remote.yaml", "allow-remote-cameras"):
            shutil.copy(DEPLOY / name, folder)
        need("openssl")
        output(folder / "allow-remote-cameras", remote)
    compose = need("docker-compose")  # the program behind `docker compose`
    return json.loads(output(compose, "--profile", "monitoring", "config", "--format", "json", cwd=folder))["services"]


def kafka_properties(environment):
    """Apache's image turns its variables into properties in this way."""
    return {key[6:].lower().replace("_", "."): value for key, value in environment.items() if key.startswith("KAFKA_")}


def compose_services(folder):
    return {
        name: Service(
            service.get("command") or [],
            service["environment"],
            [service["healthcheck"]["test"][1:]],
            [volume["target"] for volume in service.get("volumes", [])],
        )
        for name, service in compose_config(folder).items()
        if name != "prometheus"
    }


def manifests(kind):
    found = yaml.safe_load_all(output(need("kustomize"), "build", DEPLOY))
    return {item["metadata"]["name"]: item for item in found if item["kind"] == kind}


def kubernetes_services(_folder):
    maps, services = manifests("ConfigMap"), {}
    for name, deployment in manifests("Deployment").items():
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        settings = maps[container["envFrom"][0]["configMapRef"]["name"]]["data"]
        ports = {port["name"]: port["containerPort"] for port in container.get("ports", [])}
        probes = [probe["httpGet"] for key, probe in container.items() if key.endswith("Probe")]
        fetch = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
        services[name.removeprefix("actionstream-")] = Service(
            container["args"],
            settings | {"ACTIONSTREAM_WEB_TOKEN": TOKEN},
            [[sys.executable, "-c", fetch, f"http://127.0.0.1:{ports[p['port']]}{p['path']}"] for p in probes],
            [mount["mountPath"] for mount in container["volumeMounts"]],
        )
    return services


def systemd_services(_folder):
    services = {}
    for unit in (DEPLOY / "systemd").glob("actionstream-*.service"):
        services[unit.stem.removeprefix("actionstream-").strip("@")] = _unit_service(unit)
    return services


def _unit_service(unit):
    text = unit.read_text().replace("%i", "9470").replace("%S", "/var/lib")
    (command,) = re.findall(r"^ExecStart=/opt/actionstream/bin/actionstream (.*)", text, re.MULTILINE)
    # The broker's other variables only move its jars, which would then be fetched again.
    return Service(shlex.split(command), dict(re.findall(r"^Environment=(ACTIONSTREAM_\w+)=(.*)", text, re.MULTILINE)))


def site_unit():
    return _unit_service(DEPLOY / "systemd/actionstream.service")


def site_container():
    config = output(need("docker-compose"), "config", "--format", "json", cwd=DEPLOY / "one-machine")
    (site,) = json.loads(config)["services"].values()
    assert {port["host_ip"] for port in site["ports"]} == {"127.0.0.1"}
    mounts = [volume["target"] for volume in site["volumes"]]
    return Service(site["command"], site["environment"], [site["healthcheck"]["test"][1:]], mounts)
