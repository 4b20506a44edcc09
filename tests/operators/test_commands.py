import json
import subprocess

import pytest
from typer.testing import CliRunner

from connectors.cli.main import app
from connectors.web.server import serving
from stream.errors import InputError
from tests.operators.rig import HOSTILE, ODDWATCH, running


@pytest.fixture
def oddwatch(url):
    def invoke(*words, url=url):
        return CliRunner().invoke(app, [*words, "--url", url], catch_exceptions=False).output

    return invoke


def test_threshold(rig, oddwatch):
    rig.tell(a=5, b=7)
    assert "2 incidents" in oddwatch("threshold", "preview", "pay", "4")
    said = oddwatch("threshold", "set", "pay", "1/hour", "--why", "too quiet", "--by", "ops")
    assert said == "pay: threshold is now 1/hour (was 6)\n"
    oddwatch("threshold", "set", "pay", "9", "--entity", "db/1", "--critical")
    shown = oddwatch("threshold", "show", "pay")
    assert all(each in shown for each in ("too quiet", "ops", "db/1", "critical"))
    assert "back to none" in oddwatch("threshold", "undo", "pay")
    assert "is now 6" in oddwatch("threshold", "clear", "pay")
    assert [each["threshold"] for each in json.loads(oddwatch("threshold", "show", "--json"))] == [
        "6",
        "20",
    ]


def test_silence(rig, oddwatch):
    said = oddwatch("silence", "add", "pay", "--days", "Monday,tue", "--hours", "0:00-2:00")
    assert "mon, tue 00:00 to 02:00 UTC, not learned" in said
    assert not rig.tell(a=9)
    (silence,) = json.loads(oddwatch("silence", "list", "--json"))
    oddwatch("silence", "remove", silence["id"])
    assert rig.tell(b=9)
    with pytest.raises(InputError, match="--for"):
        oddwatch("silence", "add", "pay")


def test_status_and_alerts_show_escapes_as_text(rig, oddwatch):
    rig.tell(**{HOSTILE: 9, "calm": 1})
    for shown in (oddwatch("status"), oddwatch("alerts")):
        assert "\\x1b[2J" in shown
        assert "\x1b" not in shown
    assert "below threshold" in oddwatch("status", "--entity", "calm")


def test_alerts_follow(rig, url):
    rig.tell(a=9)
    command = (ODDWATCH, "alerts", "--follow", "--json", "--url", url)
    with running(*command, stdout=subprocess.PIPE) as follower:
        assert json.loads(follower.stdout.readline())["entity"] == "a"
        rig.tell(b=9)
        assert json.loads(follower.stdout.readline())["entity"] == "b"


def test_a_missing_token_or_service_is_explained(rig, oddwatch, monkeypatch):
    with serving(rig, "127.0.0.1:0", "s3cret") as guarded:
        with pytest.raises(InputError, match="ODDWATCH_TOKEN"):
            oddwatch("status", url=guarded)
        monkeypatch.setenv("ODDWATCH_TOKEN", "s3cret")
        assert "watching" in oddwatch("status", url=guarded)
    with pytest.raises(InputError, match="cannot reach"):
        oddwatch("status", url=guarded)
