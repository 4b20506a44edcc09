import json
import subprocess
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx
import pytest

from connectors.local.journal import Journal
from connectors.sinks import delivery
from connectors.sinks.delivery import delivering, reader_names
from connectors.sinks.http import failure
from connectors.sinks.receivers.webhook import slack_message
from connectors.sinks.settings import SinkSettings
from tests.kafka.broker import free_port, wait_for
from tests.operators.rig import HOSTILE, an_alert, http_stub, program, running


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for name in ("FIRST_PAUSE", "_POLL_SECONDS", "_REFRESH_SECONDS"):
        monkeypatch.setattr(delivery, name, 0.01)


def log_for(*sinks, alerts=(), folder=None):
    journal = Journal(folder, list(reader_names(sinks)))
    journal.store("lane", alerts, None)
    return journal


class Hook:
    """Answers with each of `statuses` in turn, and then with the last for good."""

    def __init__(self, *statuses):
        self.statuses, self.tried, self.taken = list(statuses or [200]), [], []

    def __call__(self, request):
        status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
        self.tried.append(request)
        self.taken += [request.body] * (status == 200)
        return status, {}


def test_selection():
    sink = SinkSettings(file="a", monitors="pay", severity="critical", labels={"team": "risk"})
    wanted = {"severity": "critical", "labels": {"team": "risk", "tier": "1"}}
    assert sink.wants(an_alert(**wanted))
    for other in ({"monitor": "login"}, {"severity": "warning"}, {"labels": {}}):
        assert not sink.wants(an_alert(**wanted | other))
    assert SinkSettings(file="a").wants(an_alert(severity="critical"))
    assert not SinkSettings(file="a").wants({"notice": "drift", "monitor": "pay"})


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"file": "a", "webhook": "http://127.0.0.1"},
        {"webhook": "ftp://127.0.0.1"},
        {"webhook": {"url": "http://127.0.0.1", "headers": {"A": "two\nlines"}}},
    ],
)
def test_bad_settings_are_refused(keys):
    with pytest.raises(ValueError):
        SinkSettings(**keys)


def test_a_failing_webhook_gets_every_alert_in_order_and_holds_up_no_other(tmp_path, caplog):
    hook, alerts = Hook(503), [an_alert(number) for number in range(3)]
    with http_stub(hook) as url:
        sinks = [SinkSettings(webhook=f"{url}/s3cret"), SinkSettings(file=str(tmp_path / "out"))]
        with delivering(sinks, log_for(*sinks, alerts=alerts)):
            wait_for(
                lambda: len(hook.tried) > 2 and (tmp_path / "out").read_text().count("\n") == 3
            )
            hook.statuses = [429, 404, 200]
            wait_for(lambda: len(hook.taken) == 3)
    assert hook.taken == alerts
    assert hook.tried[-1].headers["Idempotency-Key"] == "i2-0"
    assert "HTTP 503" in caplog.text
    assert "s3cret" not in caplog.text + repr(sinks) + str(list(reader_names(sinks)))


def test_an_alert_that_is_refused_for_itself_blocks_no_other(caplog):
    hook = Hook(400, 200)
    with http_stub(hook) as url:
        sinks = [SinkSettings(webhook=url)]
        with delivering(sinks, log_for(*sinks, alerts=[an_alert(0), an_alert(1)])):
            wait_for(lambda: hook.taken)
    assert hook.taken == [an_alert(1)]
    assert "refused alert i0-0" in caplog.text
    assert failure(429, "90").retry_after == 90


def test_what_a_dead_receiver_missed_arrives_after_a_restart(tmp_path):
    hook = Hook(200, 503)
    with http_stub(hook) as url:
        sinks = [SinkSettings(webhook=url)]
        with (
            closing(log_for(*sinks, alerts=[an_alert(0)], folder=tmp_path)) as log,
            delivering(sinks, log),
        ):
            wait_for(lambda: hook.taken)
            log.store("lane", [an_alert(1)], None)
        hook.statuses = [200]
        with closing(log_for(*sinks, folder=tmp_path)) as log, delivering(sinks, log):
            wait_for(lambda: len(hook.taken) > 1)
    assert hook.taken == [an_alert(0), an_alert(1)]


def test_other_events_text_goes_only_to_a_webhook_that_asks():
    hook = Hook()
    alert = an_alert(neighbours=[{"item": "rent for flat 4", "distance": 0.7}])
    for form in ("json", "slack"):
        for asks in (False, True):
            with http_stub(hook) as url:
                sink = SinkSettings(webhook={"url": url, "format": form, "neighbours": asks})
                sink.target.open().send(alert)
            assert ("flat 4" in json.dumps(hook.taken.pop())) == asks


def test_slack_gets_text_labels_and_the_runbook_but_no_mention():
    alert = an_alert(
        entity=HOSTILE, summary=HOSTILE, labels={"team": "risk"}, runbook="https://wiki.test/a"
    )
    sent = json.dumps(slack_message(alert))
    assert not any(each in sent for each in ("<", "@here"))
    assert all(each in sent for each in ("&lt;!channel&gt;", "risk", "https://wiki.test/a"))


def test_a_file_is_mended_and_repeats_nothing_after_a_crash(tmp_path):
    path, alerts = tmp_path / "alerts.jsonl", [an_alert(number) for number in range(3)]
    sinks = [SinkSettings(file=str(path))]
    with delivering(sinks, log_for(*sinks, alerts=alerts[:2])):
        wait_for(lambda: path.exists() and path.read_text().count("\n") == 2)
    path.write_bytes(path.read_bytes()[:-30])
    with delivering(sinks, log_for(*sinks, alerts=alerts)):
        wait_for(lambda: path.read_text().count("\n") == 3)
    assert list(map(json.loads, path.read_text().splitlines())) == alerts


@pytest.fixture
def alertmanager(tmp_path):
    (tmp_path / "am.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    address = f"127.0.0.1:{free_port()}"
    with running(
        program("prometheus-alertmanager", "alertmanager"),
        f"--config.file={tmp_path / 'am.yml'}",
        f"--storage.path={tmp_path}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
        stderr=subprocess.DEVNULL,
    ):
        yield f"http://{address}"


def test_a_real_alertmanager_follows_an_incident_through_a_restart(alertmanager):
    def active():
        with suppress(httpx.TransportError):
            return httpx.get(f"{alertmanager}/api/v2/alerts").json()

    def severities():
        return [each["labels"]["severity"] for each in active()]

    def publish(status, **keys):
        about = {"labels": {"on-call": "risk"}, "runbook": "https://wiki.test/a", "entity": HOSTILE}
        recent.append(an_alert(status=status, **about, **keys))
        log.store("lane", recent[-1:], None)

    sinks, recent = [SinkSettings(alertmanager={"url": alertmanager, "resend": "200ms"})], []
    log, deployment = log_for(*sinks), SimpleNamespace(recent_alerts=lambda: list(recent))
    publish("firing")
    with delivering(sinks, log, deployment):
        (first,) = wait_for(active)
        wait_for(lambda: any(each["endsAt"] > first["endsAt"] for each in active()))
    assert first["labels"]["on_call"] == "risk"
    assert first["annotations"]["entity"] == HOSTILE
    assert first["annotations"]["runbook_url"] == "https://wiki.test/a"
    wait_for(lambda: not active())  # Without re-sends it lapses.

    sinks = [SinkSettings(alertmanager=alertmanager)]
    with delivering(sinks, log, deployment):
        wait_for(lambda: severities() == ["warning"])
        publish("updated", severity="critical")
        wait_for(lambda: severities() == ["critical"])
        publish("resolved", severity="critical", reason="quiet")
        wait_for(lambda: not active())
