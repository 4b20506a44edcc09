import json
import shutil

import numpy as np
import pytest
from pydantic import ValidationError

from detectors.embedding._encoders import hub
from stream import snapshot
from stream.batch import Batch
from stream.commands import Feedback
from stream.errors import InputError
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from tests.embedding.samples import BREACH, MEMOS, PANIC, SCAM, embeddings_service, log_lines
from tests.replay import assert_repeatable, assert_same_results, firing, replay, surprises

LOGS = {"kind": "embedding", "text": "line", "threshold": "0.1%"}


def logs(count, planted=(), first_row=0):
    return Batch.of({"line": log_lines(count, planted, seed=first_row)}, first_row=first_row)


def lane_of(**keys):
    return Lane("watched", monitor_settings(**{**LOGS, **keys}))


def restored(lane, **keys):
    again = lane_of(**keys)
    again.restore(snapshot.decode(snapshot.encode(lane.state())))
    return again


def test_fresh_ids_are_no_novelty_and_each_template_is_encoded_once():
    lane = lane_of()
    output = lane.process(logs(20_000))
    assert not output.alerts and lane.status()["counters"]["encoded_items"] == 5
    assert np.isnan(surprises(output)[:256]).all() and np.isfinite(surprises(output)[256:]).all()


def test_an_alert_shows_the_line_and_keeps_its_neighbours_apart():
    events = logs(700, {600: PANIC})
    (alert,) = firing(replay(LOGS, events))
    assert alert["origin"]["row"] == 600 and "kernel panic" in alert["summary"]
    (evidence,) = alert["evidence"]
    assert evidence["actual"] == events.column("line").string(600)
    neighbours = alert.pop("neighbours")
    distances = [each["distance"] for each in neighbours]
    assert len(distances) == 3 and distances == sorted(distances)
    assert distances[0] == evidence["distance"] > evidence["usual_distance"][1]
    assert not any(each["item"] in json.dumps(alert) for each in neighbours)


def test_near_identical_anomalies_are_one_incident_and_unrelated_ones_another():
    variants = [PANIC, PANIC.replace("root", "boot"), PANIC.replace("unable", "failed") + " again"]
    planted = {600 + at: variants[at % 3] for at in range(200)} | {700: BREACH}
    output = replay(LOGS, logs(1_500, planted))
    counts = {a["origin"]["row"]: a["count"] for a in output.alerts if a["status"] == "resolved"}
    assert sorted(counts.values()) == [1, 199] and counts[700] == 1


def test_a_storm_of_unrelated_lines_opens_few_incidents():
    topics = "volcano violin parliament penguin algebra spaghetti glacier football opera tractor"
    planted = {600 + 3 * at: topic for at, topic in enumerate(topics.split())} | {800: BREACH}
    rows = [alert["origin"]["row"] for alert in firing(replay(LOGS, logs(900, planted)))]
    assert rows == [600, 603, 606, 609, 612, 615, 800]
    assert_repeatable(LOGS, logs(900, planted), batch_sizes=(7,), crashes=1)


def test_the_same_anomaly_later_is_a_second_incident():
    planted = dict.fromkeys([*range(500, 520), *range(3_000, 3_020)], PANIC)
    assert [a["origin"]["row"] for a in firing(replay(LOGS, logs(3_500, planted)))] == [500, 3_000]


def test_a_new_line_that_lasts_becomes_normal():
    planted = dict.fromkeys(range(600, 5_000, 4), BREACH) | {4_801: PANIC}
    output = replay({**LOGS, "new_normal": "10m"}, logs(5_000, planted))
    assert [a.get("reason") for a in output.alerts[:2]] == [None, "new normal"]
    assert [a["origin"]["row"] for a in firing(output)] == [600, 4_801]


def test_identical_texts_then_a_departure():
    output = replay(LOGS, Batch.of({"line": ["all is well"] * 1_000 + [SCAM]}))
    assert [a["origin"]["row"] for a in firing(output)] == [1_000]
    assert np.isfinite(surprises(output)[256:]).all()


def test_results_depend_on_neither_batches_nor_crashes_nor_the_cache():
    memos = np.random.default_rng(0).choice(MEMOS, 560).tolist()
    memos[400], memos[402], memos[450], memos[500] = SCAM, SCAM + " please", None, BREACH
    events, settings = Batch.of({"line": memos}), {**LOGS, "threshold": "1%", "warm_up": 64}
    assert_repeatable(settings, events, crashes=2)
    assert_same_results(replay(settings, events), replay({**settings, "cache": 0}, events), 1e-9)


def test_a_restart_encodes_nothing_again():
    with embeddings_service() as service:
        encoder = {"name": "local-model", "base_url": service.url}
        lane = lane_of(encoder=encoder)
        lane.process(logs(500))
        again = restored(lane, encoder=encoder)
        service.requests.clear()
        output = again.process(logs(500, {400: PANIC}, first_row=500))
    assert [len(request["input"]) for request in service.requests] == [1]
    assert len(firing(output)) == 1 and np.isfinite(surprises(output)).all()


def test_a_failing_service_stops_the_monitor_rather_than_drop_events():
    with embeddings_service() as service:
        lane = lane_of(encoder={"name": "local-model", "base_url": service.url, "max_retries": 1})
        service.failures += [503, 503]
        with pytest.raises(InputError, match="cannot encode 'line'"):
            lane.process(logs(10))


def test_a_text_that_the_service_refuses_goes_to_dead_letters_alone():
    with embeddings_service() as service:
        lane = lane_of(encoder={"name": "local-model", "base_url": service.url})
        output = lane.process(logs(100, {7: "unspeakable", 50: "unspeakable"}))
    assert [letter.origin["row"] for letter in output.dead_letters] == [7, 50]
    assert len(surprises(output)) == 98


def test_other_weights_under_the_same_name_start_the_buffer_anew(tmp_path):
    original = hub.model_folder("sentence-transformers/all-MiniLM-L6-v2")
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    lane = lane_of(encoder=str(tmp_path))
    lane.process(logs(400))
    with (tmp_path / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(np.float32(0.125).tobytes())
    output = restored(lane, encoder=str(tmp_path)).process(logs(300, first_row=400))
    assert [notice["notice"] for notice in output.notices] == ["encoder changed"]
    assert np.isnan(surprises(output)).sum() == 256 and not output.alerts


def test_an_incident_marked_normal_stops_its_like_and_nothing_else():
    lane = lane_of()
    (alert,) = firing(lane.process(logs(700, {600: PANIC})))
    lane.apply(Feedback(monitor="watched", incident=alert["incident"], verdict="normal"))
    planted = {10: PANIC, 20: PANIC.replace("root", "boot"), 30: BREACH}
    output = restored(lane).process(logs(100, planted, first_row=700))
    assert [a["origin"]["row"] for a in firing(output)] == [730]


def test_training_replaces_the_warm_up():
    lane = lane_of(frozen=True)
    lane.monitor.train([logs(20_000), logs(100)])
    assert [a["origin"]["row"] for a in firing(lane.process(logs(9, {0: PANIC})))] == [0]


@pytest.mark.parametrize(
    "detector", ["knn", "EmbeddingOD", {"name": "pyod.models.knn.KNN", "n_neighbors": 3}]
)
def test_a_named_detector(detector):
    output = replay({**LOGS, "detector": detector}, logs(700, {600: PANIC}))
    assert [a["origin"]["row"] for a in firing(output)] == [600]


def test_a_flood_of_a_familiar_line_alerts_by_its_template():
    lines = log_lines(6_000) + ["payment pay_1 accepted"] * 300 + log_lines(200)
    times = np.r_[np.arange(6_000), np.full(300, 6_000), 6_000 + np.arange(200)]
    series = {"kind": "series", "entity": "template(line)", "aggregate": "count", "every": "1m"}
    alerts = firing(replay({**series, "threshold": 6}, Batch.of({"line": lines}, times)))
    assert [alert["entity"] for alert in alerts] == ["payment pay_# accepted"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"encoder": "./no-such-folder"}, "no such folder"),
        ({"encoder": "audio-mfcc"}, "it encodes audio"),
        ({"encoder": {"name": "all-MiniLM-L6-v2", "quantise": False}}, "quantise"),
        ({"detector": "nearest"}, "no tabular detector"),
        ({"device": "cuda:99"}, "not available"),
        ({"audio": "clip", "media": "./no-such-folder"}, "media folder"),
    ],
)
def test_what_cannot_work_is_refused_at_start_up(keys, message):
    with pytest.raises(InputError, match=message):
        lane_of(**keys)


@pytest.mark.parametrize(
    "keys",
    [{"text": None}, {"encoders": {"image": "x"}}, {"encoder": {"name": "x", "api_key": "k"}}],
)
def test_bad_settings(keys):
    with pytest.raises(ValidationError):
        lane_of(**keys)
