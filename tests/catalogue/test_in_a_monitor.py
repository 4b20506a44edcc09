"""Every tabular detector as an event monitor's `detector`."""

import numpy as np
import pytest

from stream.batch import Batch
from stream.errors import InputError
from tests.catalogue.subjects import NAMES, QUICK, normal
from tests.replay import assert_repeatable, firing, replay, surprises

ATTACK = 560


def settings(name, **params):
    detector = {"name": name, **QUICK.get(name, {}), **params}
    return {"kind": "event", "fields": list("abcd"), "detector": detector, "threshold": 2.5}


def payments():
    """Fields on wild scales, gaps and a category; one event is far out in every number."""
    rows = normal(600, 3)
    rows[ATTACK] = [14, -14, 14]
    rows[5::50, 1] = np.nan
    columns = dict(zip("abc", (rows * [1e6, 1e-3, 1] + [0, 0, 50]).T, strict=True))
    return Batch.of({**columns, "d": ["web", "app", "web"] * 200})


@pytest.mark.parametrize("name", NAMES)
def test_puts_a_planted_event_on_top_and_survives_crashes(name):
    output = replay(settings(name), payments())
    scores = surprises(output)[-300:]
    assert np.isfinite(scores).all()
    assert scores[ATTACK - 600] == scores.max() > 2.5
    assert len(firing(output)) <= 4
    assert_repeatable(settings(name), payments(), batch_sizes=(37,), crashes=2)


# A forest finds nothing to cut in identical rows.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "iforest"])
def test_identical_events_are_quiet_until_one_departs(name):
    rows = np.full((420, 4), 5.0)
    rows[400] = 80
    output = replay(settings(name), Batch.of(dict(zip("abcd", rows.T, strict=True))))
    assert [alert["origin"]["row"] for alert in firing(output)] == [400]


def test_an_ensemble_takes_its_members_by_name():
    members = ["knn", {"name": "hbos", "n_bins": 20}, "iforest"]
    vote = settings("ensemble", detectors=members, combination="consensus", votes=2, n_jobs=2)
    assert surprises(replay(vote, payments()))[ATTACK - 600] > 2.5


def test_a_misspelt_member_is_named():
    with pytest.raises(InputError, match="'knnn'"):
        replay(settings("ensemble", detectors=["knnn"]), payments())
