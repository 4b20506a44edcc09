import hmac
import json
import subprocess
from contextlib import suppress

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.config_file import parse_config
from connectors.redaction import Redactor
from stream.batch import Batch
from stream.errors import InputError
from tests.kafka.broker import Broker, free_port, wait_for
from tests.operators.rig import MONDAY, ODDWATCH, http_stub, running

CONFIG = """
source: %s
time: ts
redact: [card]
redact_key: s3cret
monitors:
  pay: {kind: event, fields: [amount, country], entity: card.number, threshold: 5}
sinks:
  - file: alerts.jsonl
  - webhook: %s
"""


@given(st.lists(st.none() | st.text(min_size=1, max_size=5), min_size=1, max_size=20))
def test_each_value_becomes_its_keyed_hash_and_missing_stays_missing(cards):
    def hashed(card):
        return card and "#" + hmac.digest(b"key", card.encode(), "sha256").hex()[:20]

    events = Batch.of({"card": cards, "shop": cards})
    redacted = Redactor(["card"], "key")(events)
    assert redacted.column("card").strings() == list(map(hashed, events.column("card").strings()))
    assert redacted.column("shop") is events.column("shop")


def test_a_number_and_its_spelling_are_one_entity():
    redact = Redactor(["card"], "key")
    first, second = (redact(Batch.of({"card": [each]})).column("card") for each in (42, "42"))
    assert first.strings() == second.strings()


@pytest.mark.parametrize(
    "monitor",
    [
        "{kind: embedding, text: card}",
        "{kind: graph, from: a, to: b, window: 1h, weight: card}",
        "{kind: series, value: [amount, card.limit]}",
        "{kind: event, fields: [template(card)]}",
        "{kind: event, fields: [amount], where: {card: 42}}",
    ],
)
def test_a_field_that_is_needed_in_the_clear_is_refused(monitor):
    with pytest.raises(InputError, match="cannot be redacted"):
        parse_config(f"redact: [card]\nredact_key: k\nmonitors:\n  m: {monitor}")


def test_redacted_values_can_still_be_counted():
    monitor = "{kind: series, every: 1m, aggregate: distinct, value: card}"
    assert parse_config(f"redact: [card]\nredact_key: k\nmonitors:\n  m: {monitor}").redact


def test_a_misspelt_field_is_refused_but_one_that_nobody_reads_is_not():
    config = "redact: [%s]\nredact_key: k\nmonitors:\n  m: {kind: series, every: 1m, entity: email}"
    with pytest.raises(InputError, match="did you mean 'email'"):
        parse_config(config % "Email")
    assert parse_config(config % "password").redact == ["password"]


def payments():
    """One is odd, and three are broken in different ways."""
    amounts = np.random.default_rng(0).normal(50, 5, 3_000).tolist()
    events = [
        {
            "ts": MONDAY + row,
            "amount": amount,
            "country": "DE",
            "card": {"number": f"VISA{row % 50}"},
        }
        for row, amount in enumerate(amounts)
    ]
    events[2_000]["amount"], events[2_500]["amount"], events[2_501]["ts"] = (
        1e6,
        "lots",
        "VISA-slipped",
    )
    return [*(json.dumps(each).encode() for each in events), b'{"card": {"number": "VISA-broken"']


@pytest.fixture(params=["file", "kafka"])
def source(request, tmp_path):
    """Its configuration, and a function that gives what oddwatch has stored in it, by name."""
    if request.param == "file":
        (tmp_path / "events.jsonl").write_bytes(b"\n".join([*payments(), b""]))
        yield "{file: events.jsonl}", dict
        return

    def own_topics():
        with broker.admin() as admin:
            names = [name for name in admin.list_topics() if name.startswith("oddwatch.")]
        return {
            name: b"".join(each.value or b"" for each in broker.records(name)) for name in names
        }

    with Broker() as broker:
        broker.create("events")
        broker.produce("events", payments())
        yield (
            f"{{kafka: {{brokers: '{broker.address}', topics: events, start: earliest}}}}",
            own_topics,
        )


def test_a_killed_service_loses_no_alert_and_leaks_no_redacted_value(source, tmp_path):
    keys, own_topics = source
    hook, received, address = {"status": 503}, [], f"127.0.0.1:{free_port()}"
    threshold = f"http://{address}/api/monitors/pay/threshold"

    def answer(request):
        received.append((hook["status"], request.body))
        return hook["status"], {}

    def taken():
        return [body for status, body in received if status == 200 and body["score"] > 8]

    def has_read_all():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/api/monitors/pay").json()["events"] > 2_990

    with http_stub(answer) as url, (tmp_path / "log").open("w") as log:
        (tmp_path / "odd.yml").write_text(CONFIG % (keys, url))
        command = (ODDWATCH, "run", "odd.yml", "--http", address)
        options = {"cwd": tmp_path, "stdout": log, "stderr": subprocess.STDOUT}
        with running(*command, **options):
            wait_for(lambda: received and has_read_all(), 300)
            httpx.put(threshold, json={"value": 7}, timeout=60).raise_for_status()
        stored, hook["status"] = own_topics(), 200
        with running(*command, **options):
            wait_for(lambda: len(taken()) == 2, 300)
            assert httpx.get(threshold).json()["threshold"] == "7"
    assert [each["status"] for each in taken()] == ["firing", "resolved"]
    assert taken()[0]["entity"] == Redactor(["card"], "s3cret").hash("VISA0")

    files = (path for path in tmp_path.rglob("*") if path.is_file() and path.name != "events.jsonl")
    stored |= {path.name: path.read_bytes() for path in files} | {
        "webhook": repr(received).encode()
    }
    assert any("dead-letters" in name and b"withheld" in held for name, held in stored.items())
    assert not [name for name, held in stored.items() if b"VISA" in held]
