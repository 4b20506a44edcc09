"""Against a stub of the REST++ and GSQL endpoints of TigerGraph 4.1, through the real client."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from connectors.tigergraph import ScoreWriter, preload
from stream.column import Column
from stream.errors import InputError
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from stream.output import Scored
from tests.replay import firing
from tests.stream.graph.traffic import KEYS, RING, clique, stream

pytest.importorskip("pyTigerGraph")

VERSION = "TigerGraph RESTPP:\n --- Version --- \nheading\nproduct release_4.1.0_08-01-2024 abc 2024-08-01 10:00:00 -0700\n"  # noqa: E501
SCHEMA = {
    "VertexTypes": [{"Name": "Account"}],
    "EdgeTypes": [{"Name": "knows", "FromVertexTypeName": "Account"}],
}


class Handler(BaseHTTPRequestHandler):
    def answer(self, results=None, status=200, message=""):
        body = json.dumps({"error": status != 200, "message": message, "results": results})
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        url = urlsplit(self.path)
        if self.headers["Authorization"] != "Bearer sesame":
            self.answer(status=403, message="Access Denied")
        elif url.path == "/restpp/version":
            self.answer(message=VERSION)
        elif url.path == "/gsql/v1/schema/graphs/bank":
            self.answer(SCHEMA)
        elif url.path == "/gsql/v1/udt/tuples":
            self.answer([])
        elif url.path == "/restpp/graph/bank/vertices/Account":
            assert parse_qs(url.query)["select"] == ["age"]
            ages = {f"u{n}": 30 + n % 20 for n in range(200)} | {"newcomer": 9000}
            self.answer([{"v_id": n, "attributes": {"age": age}} for n, age in ages.items()])
        else:
            self.answer(status=404, message="Endpoint is not found")

    def do_POST(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"]))
        if url.path == "/gsql/v1/queries/interpret":
            types = {"e_type": "knows", "from_type": "Account", "to_type": "Account"}
            edges = [{**types, "from_id": a, "to_id": b} for a in RING for b in RING if a < b]
            self.answer([{"edges": edges}])
        elif self.server.refusals:
            self.server.refusals -= 1
            self.answer(status=503, message="busy")
        else:
            assert url.path == "/restpp/graph/bank"
            assert parse_qs(url.query)["update_vertex_only"][0].lower() == "true"
            vertices = json.loads(body)["vertices"]["Account"]
            self.server.written |= {name: each["risk"]["value"] for name, each in vertices.items()}
            self.answer([{"accepted_vertices": len(vertices), "accepted_edges": 0}])
            self.server.arrived.set()

    def log_message(self, *ignored):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as stub:
        stub.written, stub.refusals, stub.arrived = {}, 0, threading.Event()
        threading.Thread(target=stub.serve_forever, args=(0.01,), daemon=True).start()
        yield stub
        stub.shutdown()


def configured(server, tiger=(), **keys):
    target = {"host": "http://127.0.0.1", "port": server.server_port, "token": "sesame"}
    target |= {"graph": "bank", "vertex": "Account", "score": "risk", **dict(tiger)}
    return monitor_settings(**KEYS, tigergraph=target, **keys)


def alerts_of(settings, events):
    lane = Lane("rings", settings)
    preload(settings, lane.monitor)
    return firing(lane.process(events).extend(lane.finish()))


def test_attributes_come_from_vertices(server):
    settings = configured(server, nodes={"fields": ["age"]})
    (alert,) = alerts_of(settings, stream(12, {9: [("newcomer", "u1")]}))
    assert (alert["entity"], alert["evidence"][0]["actual"]) == ("newcomer", 9000)


def test_a_group_with_standing_edges_is_no_ring_of_strangers(server):
    events = stream(12, {9: clique()})
    assert "rarely met" in alerts_of(configured(server), events)[0]["summary"]
    alerts = alerts_of(configured(server, {"edges": ["knows"]}), events)
    assert not any("rarely met" in alert["summary"] for alert in alerts)
    assert not any(alert["pattern"] == "dense group" for alert in alerts)


def test_scores_of_its_own_type_arrive_after_an_outage(server):
    server.refusals = 2
    writer = ScoreWriter(configured(server, relations=[{"from": "payer", "to": "device"}]))
    names = Column.of(["u1", 'u"2', "device:d1", "warming"])
    surprise = np.array([1.5, 7.25, 3, np.nan])
    writer.write(Scored("rings", np.zeros(4, int), surprise, names, None, np.full(4, -1)))
    assert server.arrived.wait(60)
    writer.close()
    assert server.written == {"u1": 1.5, 'u"2': 7.25}


def test_a_refusal_names_the_server_and_not_the_token(server):
    settings = configured(server, {"token": "wrong-secret"}, nodes={"fields": ["age"]})
    with pytest.raises(InputError, match=r"TigerGraph at .*Access Denied") as raised:
        preload(settings, settings.build())
    assert "wrong-secret" not in str(raised.value) + repr(settings)


def test_names_that_would_change_a_query_are_refused(server):
    with pytest.raises(ValueError, match="edges"):
        configured(server, {"edges": ['knows" OR true']})
