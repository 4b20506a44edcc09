"""A deployment that a test feeds by hand, and receivers for it to talk to."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from connectors.deployment import Health
from stream.batch import Batch
from stream.engine import Engine
from stream.monitors.base import Finding, Monitor, Progress, Scores
from stream.settings import MonitorSettings

ROOT = Path(__file__).parents[2]
ODDWATCH = str(Path(sys.executable).with_name("oddwatch"))
MONDAY = 1_799_020_800
"""2027-01-04, at midnight UTC."""
HOSTILE = "<img src=x onerror=window.hacked=1></script>\x1b[2J=1+1 <!channel> @here"


class Told(Monitor):
    """Takes each event's surprise and lead from its fields, so that a test sets them exactly."""

    resolve_after_items = 500

    def process(self, events, judge):
        leads = events.column("lead").strings()
        scores = Scores(
            events.time,
            events.column("surprise").numbers,
            events.column("who"),
            lambda rows: [leads[row] for row in rows],
            lambda row: Finding(f"{events.column('who').string(row)} is odd", []),
            events,
        )
        judge.assess(scores)

    def progress(self):
        return Progress()


class ToldSettings(MonitorSettings):
    kind: str = "event"
    entity: list[str] = ["who"]  # noqa: RUF012

    def scored_fields(self):
        return ["surprise"]

    def lane_fields(self):
        return ["surprise", "who", "lead"]

    def build(self):
        return Told()


class Rig:
    """A `Deployment` over the real engine. Nothing happens but what the test feeds it."""

    def __init__(self, **monitors):
        self.monitors = monitors
        self.engine = Engine(monitors)
        self.alerts = []
        self.state = Health(alive=True, ready=True)
        self.rows = 0
        self._lock = threading.Lock()

    def feed(self, times=None, **columns):
        """Returns the incidents that it opens. By default, events come a second apart."""
        count = len(next(iter(columns.values())))
        times = MONDAY + self.rows + np.arange(count) if times is None else times
        with self._lock:
            alerts = self.engine.process(Batch.of(columns, times, self.rows)).alerts
            self.rows += count
            self.alerts += alerts
        return [alert for alert in alerts if alert["status"] == "firing"]

    def tell(self, **surprises):
        return self.feed(who=list(surprises), surprise=list(surprises.values()))

    def calm(self, count=400):
        self.feed(who=["usual"] * count, surprise=[0.5] * count)

    def health(self):
        return self.state

    def statuses(self):
        where = {"shard": 0, "lag": 0, "local": True, "updated": time.time()}
        with self._lock:
            return [lane.status() | where for lane in self.engine.lanes.values()]

    def controls(self, monitor):
        return self.engine.lanes[monitor].judge.controls

    def submit(self, command):
        with self._lock:
            self.alerts += self.engine.apply(command).alerts

    def ask(self, monitor, question):
        """Through JSON, as between workers."""
        with self._lock:
            answer = self.engine.lanes[monitor].answer(json.loads(json.dumps(question)))
        return [json.loads(json.dumps(answer, allow_nan=False))]

    def recent_alerts(self):
        return list(self.alerts)


def an_alert(number=0, status="firing", **keys):
    step = ("firing", "updated", "resolved").index(status)
    return {
        "version": 1,
        "id": f"i{number}-{step}",
        "incident": f"i{number}",
        "status": status,
        "severity": "warning",
        **dict.fromkeys(("time", "opened", "last_seen"), "2027-01-04T00:00:00Z"),
        "monitor": "pay",
        "kind": "event",
        "entity": "u1",
        "score": 7.3,
        "threshold": 6.0,
        "summary": "amount is 9,400",
        "evidence": [],
        "count": 1,
        "entities": ["u1"],
        **keys,
    }


@contextmanager
def http_stub(answer):
    """Serves `answer(request) -> (status, body)` on loopback, and yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = answer(
                SimpleNamespace(
                    method=self.command,
                    path=self.path,
                    headers=self.headers,
                    body=json.loads(sent) if sent else None,
                )
            )
            is_page = isinstance(body, str)
            encoded = (body if is_page else json.dumps(body)).encode()
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if is_page else "application/json")
            self.send_header("Content-Length", str(len(encoded)))
            self.end_headers()
            self.wfile.write(encoded)

        do_GET = do_POST = do_PUT = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"this test needs {names[0]} on the PATH")
    return found


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()
