import json
import re

import httpx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from connectors.deployment import Health
from connectors.web.monitor_board import MonitorBoard
from connectors.web.server import serving
from stream.monitors.kinds import monitor_settings
from tests.operators.rig import MONDAY, ROOT, Rig, ToldSettings

THRESHOLD = "/monitors/pay/threshold"


def test_a_threshold_is_set_audited_and_undone(rig, api):
    assert not rig.tell(a=5)
    api.put(THRESHOLD, json={"value": 4, "by": "ops", "why": "missed one"}).raise_for_status()
    assert rig.tell(b=5)
    undone = api.post(f"{THRESHOLD}/undo").json()
    assert not rig.tell(c=5)
    trail = [(each["before"], each["after"], each["by"], each["why"]) for each in undone["changes"]]
    assert trail == [("4", "6", "127.0.0.1", ""), ("6", "4", "ops", "missed one")]
    assert api.get("/audit").json() == undone["changes"]
    assert api.post(f"{THRESHOLD}/undo").status_code == 409


def test_overrides_and_a_critical_threshold_take_effect(rig, api):
    api.put(THRESHOLD, json={"value": 30, "entity": "noisy"})
    api.put(THRESHOLD, json={"value": 10, "severity": "critical"})
    opened = rig.tell(noisy=12, mild=7, grave=12)
    assert [(each["entity"], each["severity"]) for each in opened] == [
        ("mild", "warning"),
        ("grave", "critical"),
    ]
    assert api.put(THRESHOLD, json={"value": None, "entity": "noisy"}).json()["overrides"] == []
    assert rig.tell(noisy=12)


def test_a_preview_changes_nothing(rig, api):
    rig.tell(a=5, b=7)
    found = api.get(f"{THRESHOLD}/preview", params={"value": "0.01%"}).json()
    assert (found["count"], found["current_count"], found["limit"]) == (2, 1, 4)
    assert [each["entity"] for each in api.get("/monitors/pay/peaks").json()] == ["b", "a"]
    assert api.get(THRESHOLD).json()["changes"] == []


def test_bad_requests_name_their_cause(api):
    silences = "/monitors/pay/silences"
    for method, path, body, status, cause in [
        ("PUT", "/monitors/pya/threshold", {"value": 5}, 404, "did you mean 'pay'"),
        ("PUT", THRESHOLD, {"value": "often"}, 422, "not a threshold"),
        ("PUT", THRESHOLD, {"value": 5, "entty": "a"}, 422, "entty"),
        ("PUT", THRESHOLD, {}, 422, "value"),
        ("PUT", THRESHOLD, [5], 422, "JSON object"),
        ("PUT", THRESHOLD, {"value": 5, "why": "x" * 70_000}, 413, "64 KiB"),
        ("GET", f"{THRESHOLD}/preview?value=nan", None, 422, "not a threshold"),
        ("POST", silences, {}, 422, "needs a duration"),
        ("POST", silences, {"duration": "soon"}, 422, "not a duration"),
        ("POST", silences, {"until": "2020-01-01T00:00:00Z"}, 422, "already over"),
        ("POST", silences, {"until": "9999-12-31T23:00:00-05:00"}, 422, "9000"),
        ("DELETE", "/silences/none", None, 404, "no silence"),
        ("GET", "/incidents/none", None, 404, "no recent incident"),
    ]:
        reply = api.request(method, path, json=body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert api.get("/audit").json() == []


def test_no_value_breaks_the_service_or_its_monitor(rig, api, url):
    extremes = ["1e-320/year", "1e308/ms", "1e-320%", "1e308", "1/0s", "2030-01-01", "0001-01-01"]
    values = (
        st.sampled_from([*extremes, "99 years", "\0", "\ud800"]) | st.text(max_size=4) | st.none()
    )
    routes = {
        ("PUT", THRESHOLD): ("value", "entity"),
        ("POST", "/monitors/pay/silences"): ("duration", "start", "until", "entity"),
    }

    @settings(max_examples=150)
    @given(st.sampled_from(list(routes)), st.data())
    def check(route, data):
        body = data.draw(st.dictionaries(st.sampled_from(routes[route]), values, min_size=1))
        headers = {"Content-Type": "application/json"}
        assert api.request(*route, content=json.dumps(body), headers=headers).status_code < 500
        rig.calm(2)

    check()
    for value in extremes:
        api.put(THRESHOLD, json={"value": value})
        rig.tell(a=1e300)
        assert api.get(f"{THRESHOLD}/preview", params={"value": value}).status_code < 500
        paths = (
            "api/status",
            "api/silences",
            "api/audit",
            "api/monitors/pay/why?entity=a",
            "metrics",
        )
        assert all(httpx.get(f"{url}/{path}").is_success for path in paths)


def test_silences_end_by_time_by_schedule_or_by_hand(rig, api):
    def tell_at(hour, who):
        times = [MONDAY + hour * 3600] * 4
        return rig.feed(times, who=["usual"] * 3 + [who], surprise=[0, 0, 0, 9])

    until = {"entity": "a", "until": "2027-01-04T02:00:00+01:00"}
    nightly = {"schedule": {"start": "03:00", "end": "04:00"}}
    first, second = (
        api.post("/monitors/pay/silences", json=each).json() for each in (until, nightly)
    )
    assert (first["learn"], second["learn"]) == (True, False)
    fired = [
        bool(tell_at(*each))
        for each in [(0.5, "a"), (0.6, "b"), (1.5, "a"), (3.5, "c"), (4.5, "d")]
    ]
    assert fired == [False, True, True, False, True]
    assert api.delete(f"/silences/{second['id']}").status_code == 204
    assert tell_at(27.5, "e")
    assert [each["id"] for each in api.get("/silences").json()] == [first["id"]]


def test_a_silence_for_a_while_counts_from_a_replays_own_time():
    rig = Rig(pay=ToldSettings())
    rig.feed([0, 1, 2, 3], who=["a"] * 4, surprise=[0] * 4)
    with serving(rig, "127.0.0.1:0") as url:
        added = httpx.post(f"{url}/api/monitors/pay/silences", json={"duration": "1h"}).json()
    assert added["until"] == "1970-01-01T01:00:03Z"


def test_why_no_alert(rig, api):
    api.post("/monitors/pay/silences", json={"entity": "hushed", "until": "2100-01-01T00:00:00Z"})
    rig.tell(calm=2, hushed=9, loud=9, young=None)
    rig.engine.lanes["pay"].monitor.standing = {"gone": "evicted"}.get
    expected = {
        "calm": "below threshold",
        "hushed": "silenced",
        "loud": "alerted",
        "young": "warming up",
        "gone": "evicted",
        "stranger": "not seen",
    }
    found = {
        name: api.get("/monitors/pay/why", params={"entity": name}).json() for name in expected
    }
    assert {name: each["verdict"] for name, each in found.items()} == expected
    assert [(each["score"], each["threshold"]) for each in found["calm"]["scores"]] == [(2, 6)]


def test_why_no_alert_tells_what_happened_whatever_is_silenced_now(rig, api):
    forever = {"until": "2100-01-01T00:00:00Z"}
    (alert,) = rig.tell(before=9)
    silence = api.post("/monitors/pay/silences", json=forever).json()
    rig.tell(during=9)
    rig.calm()
    before = api.get("/monitors/pay/why?entity=before").json()
    api.delete(f"/silences/{silence['id']}")
    assert (before["verdict"], before["incident"]) == ("alerted", alert["incident"])
    assert api.get("/monitors/pay/why?entity=during").json()["verdict"] == "silenced"


def test_an_incident_that_just_ended_is_shown_with_an_open_one_on_its_entity(rig, api):
    ended = rig.tell(both=25)[0]["incident"]
    api.post(f"/incidents/{ended}/feedback", json={"verdict": "normal"})
    (group,) = api.get("/status").json()["groups"]
    assert [each["status"] for each in group["incidents"]] == ["firing", "resolved"]


def test_incidents_on_one_entity_are_grouped_and_related(rig, api):
    rig.tell(long_ago=9)
    rig.calm(700)
    rig.tell(other=9, both=25)
    groups = api.get("/status").json()["groups"]
    assert [(each["entity"], len(each["incidents"])) for each in groups] == [
        ("both", 2),
        ("other", 1),
    ]
    assert api.get("/incidents?status=resolved").json()["total"] == 1
    (own,) = api.get("/incidents?monitor=pay&entity=both").json()["incidents"]
    related = api.get(f"/incidents/{own['incident']}/related").json()["incidents"]
    assert [(each["entity"], each["shares_entity"]) for each in related] == [
        ("other", False),
        ("both", True),
    ]


def test_series_that_stirred_are_shown_beside_an_incident():
    rig = Rig(pay=ToldSettings(threshold=6), load=ToldSettings(threshold=6, kind="series"))
    rig.calm(5)
    incident = rig.tell(db1=4, db2=1, web=9)[0]["incident"]
    with serving(rig, "127.0.0.1:0") as url:
        moved = httpx.get(f"{url}/api/incidents/{incident}/related").json()["series"]
    assert [(each["monitor"], each["entity"]) for each in moved] == [("load", "db1")]


def test_the_alert_feed_misses_and_repeats_nothing(rig, api):
    cursor, seen = api.get("/alerts").json()["cursor"], []
    rig.tell(a=9, b=30, c=9, d=9, e=9)
    for _ in range(4):
        page = api.get("/alerts", params={"after": cursor, "limit": 2, "monitor": "pay"}).json()
        cursor, seen = page["cursor"], seen + page["alerts"]
    assert [each["entity"] for each in seen] == list("abcde")
    assert api.get("/alerts?after=forgotten").json()["gap"]


@pytest.mark.parametrize("verdict, alerts_again", [("normal", False), ("confirmed", True)])
def test_feedback_reaches_a_real_baseline(verdict, alerts_again):
    rig = Rig(pay=monitor_settings(kind="event", fields=["amount", "country"], threshold=4.5))
    random = np.random.default_rng(0)

    def usual(count):
        rig.feed(amount=random.normal(50, 5, count), country=random.choice(["DE", "FR"], count))

    usual(5_000)
    (first,) = rig.feed(amount=[50.0], country=["IS"])
    with serving(rig, "127.0.0.1:0") as url:
        path = f"{url}/api/incidents/{first['incident']}/feedback"
        shown = httpx.post(path, json={"verdict": verdict}, timeout=120).json()
    assert shown["feedback"]["verdict"] == verdict
    usual(1_000)
    assert bool(rig.feed(amount=[51.0], country=["IS"])) == alerts_again


def test_probes_follow_the_workers_health(rig, url):
    def probes():
        return [httpx.get(f"{url}/{name}").status_code for name in ("healthz", "readyz")]

    assert probes() == [200, 200]
    rig.state = Health(alive=True, ready=False)
    assert probes() == [200, 503]
    rig.state = Health(alive=False, ready=True, problem="no longer consuming")
    assert probes() == [503, 503]
    assert "no longer consuming" in httpx.get(f"{url}/healthz").text


def test_metrics_move_and_name_no_entity(rig, url, api):
    api.put(THRESHOLD, json={"value": 5, "entity": "secret-name"})
    rig.tell(**{"secret-name": 9})
    text = httpx.get(f"{url}/metrics").text
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    found = {each.name: each.value for each in samples if each.labels.get("monitor") == "pay"}
    names = ("events_total", "incidents_total", "surprise", "threshold", "threshold_changes_total")
    assert [found[f"oddwatch_{name}"] for name in names] == [6, 1, 9, 6, 1]
    assert "secret-name" not in text


def test_every_operation_is_documented(url):
    paths = httpx.get(f"{url}/openapi.json").json()["paths"]
    manual = (ROOT / "docs/api.md").read_text()
    served = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert served == set(re.findall(r"^\| `([A-Z]+ /\S+)`", manual, re.MULTILINE))
    assert all(operation["description"] for path in paths.values() for operation in path.values())


def test_a_monitors_state(rig):
    now = [rig.statuses()[0]["updated"]]
    board = MonitorBoard(rig, lambda: now[0])

    def state(**changes):
        return board.state("pay", [rig.statuses()[0] | {"updated": now[0]} | changes])

    board.sample()
    assert state() == ("watching", "")
    assert state(learning=(120, 256)) == ("learning", "120/256")
    assert state(lag=50_000) == ("lagging", "50,000 events behind")
    assert state(unseen_fields=["surprise"]) == ("no data", "no event has surprise")
    assert state(updated=0)[0] == "stalled"
    assert board.state("pay", [])[0] == "starting"
    now[0] += 600
    assert state() == ("no data", "no event for 10 min")
    assert state(pace=0.001)[0] == "watching"
