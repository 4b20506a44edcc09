"""docker-compose.yml, and its configuration files run without Docker."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, suppress

import httpx
import yaml

from connectors.demo.show import monitors_yaml
from connectors.grafana.push import shipped_dashboards
from tests.kafka.broker import Broker, free_port, wait_for
from tests.operators.grafana_stub import GrafanaStub
from tests.operators.rig import ODDWATCH, ROOT, http_stub, program, running

CONFIG = ROOT / "deploy/oddwatch.yml"
TOKEN = "0123abcd"


def test_the_compose_files_are_valid_pinned_and_on_loopback():
    files = ["-f", "docker-compose.yml", "-f", "docker-compose.gpu.yml"]
    resolved = subprocess.check_output(
        [program("docker-compose"), *files, "config", "--format=json"], cwd=ROOT
    )
    services = json.loads(resolved)["services"]
    for service in services.values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert "build" in service or service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        mounts = [each for each in service.get("volumes", ()) if each["type"] == "bind"]
        assert all(os.path.exists(each["source"]) for each in mounts)
    assert "gpu" in json.dumps(services["oddwatch"]["deploy"])


def test_the_deployment_has_the_demos_monitors():
    assert yaml.safe_load(monitors_yaml()).items() <= yaml.safe_load(CONFIG.read_text()).items()


def start_oddwatch(stack, grafana):
    broker, address = stack.enter_context(Broker()), f"127.0.0.1:{free_port()}"
    broker.create("payments")
    variables = {
        "KAFKA_BROKERS": broker.address,
        "GRAFANA_ADDRESS": stack.enter_context(http_stub(grafana)).removeprefix("http://"),
        "ODDWATCH_TOKEN": TOKEN,
    }
    stack.enter_context(
        running(ODDWATCH, "demo", "--produce", broker.address, "--topic", "payments")
    )
    stack.enter_context(
        running(ODDWATCH, "run", CONFIG, "--http", address, env=os.environ | variables)
    )
    return address


def start_prometheus(stack, folder, target):
    """In the layout that docker-compose.yml mounts; only the list of targets differs."""
    etc = shutil.copytree(ROOT / "dashboards/prometheus", folder / "prometheus")
    (etc / "targets.yml").write_text(json.dumps([{"targets": [target]}]))
    (folder / "oddwatch-secrets").mkdir()
    (folder / "oddwatch-secrets/token").write_text(TOKEN)
    address = f"127.0.0.1:{free_port()}"
    options = {
        "config.file": etc / "prometheus.yml",
        "storage.tsdb.path": folder / "data",
        "web.listen-address": address,
    }
    words = (f"--{name}={value}" for name, value in options.items())
    stack.enter_context(running(program("prometheus"), *words, stderr=subprocess.DEVNULL))
    return stack.enter_context(httpx.Client(base_url=f"http://{address}/api/v1", timeout=60))


def panel_queries():
    """With Grafana's variables filled in. The graph monitor has something for every panel."""
    values = {"$job": "oddwatch", "$monitor": "rings", "$__rate_interval": "1m"}
    return {
        re.sub(r"\$\w+", lambda found: values[found[0]], target["expr"])
        for dashboard in shipped_dashboards()
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }


def test_a_real_prometheus_has_data_for_every_panel_and_rule(tmp_path):
    program("prometheus")
    grafana, empty = GrafanaStub(TOKEN), panel_queries()
    empty |= set(
        re.findall(
            r"\boddwatch_\w+(?![\w:])", (ROOT / "dashboards/prometheus/rules.yml").read_text()
        )
    )

    def all_have_data():
        with suppress(httpx.TransportError):
            for query in list(empty):
                reply = prometheus.get("/query", params={"query": query})
                assert reply.status_code != 400, reply.text
                if reply.is_success and reply.json()["data"]["result"]:
                    empty.remove(query)
        return not empty

    with ExitStack() as stack:
        prometheus = start_prometheus(stack, tmp_path, start_oddwatch(stack, grafana))
        with suppress(TimeoutError):
            wait_for(all_have_data, 400)
        assert not empty
        wait_for(lambda: grafana.annotations, 400, "an incident to be annotated")
        (group,) = prometheus.get("/rules").json()["data"]["groups"]
    assert all(rule["health"] != "err" for rule in group["rules"])
