import json
import subprocess

import pytest
from typer.testing import CliRunner

from connectors.cli.main import app
from connectors.refit_timer import RefitTimer
from connectors.sinks.base import Unavailable
from connectors.sinks.settings import SinkSettings
from dashboards import generate
from stream.commands import SetThreshold
from stream.errors import InputError
from tests.operators.grafana_stub import GrafanaStub
from tests.operators.rig import HOSTILE, MONDAY, ROOT, an_alert, http_stub, program


def push(url, *options, token="s3cret"):
    words = ["grafana", "push", "--url", url, *options]
    return (
        CliRunner().invoke(app, words, env={"GRAFANA_TOKEN": token}, catch_exceptions=False).output
    )


def test_the_dashboards_are_current():
    shipped = {path.name: path.read_text() for path in generate.FOLDER.iterdir()}
    assert shipped == generate.rendered(), "run: python -m dashboards.generate"


def test_the_rules_pass_promtool():
    tests = ROOT / "dashboards/prometheus/rules_test.yml"
    subprocess.run([program("promtool"), "test", "rules", tests], check=True)


def test_push_creates_and_then_replaces_under_a_sub_path():
    grafana = GrafanaStub("s3/cret", prefix="/grafana")
    with http_stub(grafana) as url:
        push(f"{url}/grafana", token="s3/cret")
        with_login = url.replace("//", "//admin:s3%2Fcret@")
        said = push(f"{with_login}/grafana/", "--console", "https://odd.test/", token="")
    assert f"{url}/grafana/d/oddwatch-overview/slug" in said.splitlines()
    assert len(grafana.dashboards) == 3
    assert '"query": "https://odd.test"' in json.dumps(grafana.dashboards["oddwatch-monitor"])


def test_push_explains_its_failures():
    with http_stub(GrafanaStub("other")) as url, pytest.raises(InputError, match="GRAFANA_TOKEN"):
        push(url)
    with pytest.raises(InputError, match="cannot reach"):
        push(url)
    with (
        http_stub(lambda _: (200, "<p>Sign in")) as url,
        pytest.raises(InputError, match="not Grafana"),
    ):
        push(url)


def test_incidents_and_changes_are_annotated_once_by_any_number_of_workers(rig):
    grafana = GrafanaStub("s3cret")
    rig.submit(SetThreshold(monitor="pay", value=5, at=MONDAY * 10**6, by="ops", why="noisy"))
    with http_stub(grafana) as url:
        sink = SinkSettings(grafana={"url": url, "token": "s3cret"})
        for _ in range(2):
            annotator = sink.target.open()
            annotator.wants = sink.wants
            labels = {f"label{number}": "x" * 200 for number in range(9)}
            annotator.send(an_alert(summary=HOSTILE, labels=labels))
            annotator.send(
                an_alert(0, "resolved", summary=HOSTILE, last_seen="2027-01-04T00:01:00Z")
            )
            annotator.refresh(rig)
    incident, change = grafana.annotations
    assert (incident["time"], incident["timeEnd"]) == (MONDAY * 1000, MONDAY * 1000 + 60_000)
    assert {"oddwatch", "incident", "monitor:pay"} <= set(incident["tags"])
    assert "<" not in incident["text"]
    assert change["text"] == "pay: threshold is now 5 (was 6), by ops: noisy"
    with pytest.raises(Unavailable):
        annotator.send(an_alert(1))


def test_a_refit_is_timed_by_the_longest_call_since_the_last_status(monkeypatch):
    timer = RefitTimer()

    def gauges(refits, *durations):
        for duration in durations:
            with monkeypatch.context() as patched:
                patched.setattr("time.perf_counter", iter([0, duration]).__next__)
                with timer.timing():
                    pass
        return timer.stamped({"counters": {"refits": refits}, "gauges": {}})["gauges"]

    assert gauges(0, 9) == {}
    assert gauges(1, 0.1, 3, 0.1) == gauges(1, 0.2) == {"refit_seconds": 3}
