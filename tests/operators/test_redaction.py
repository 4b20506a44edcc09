import hmac
import json
import subprocess

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.config_file import parse_config
from connectors.redaction import Redactor
from stream.batch import Batch
from stream.errors import InputError
from tests.kafka.broker import free_port, wait_for
from tests.operators.rig import MONDAY, ODDWATCH, http_stub, running

CONFIG = """
source: {file: events.jsonl}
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


def test_a_killed_service_loses_no_alert_and_leaks_no_redacted_value(tmp_path):
    amounts = np.random.default_rng(0).normal(50, 5, 3_000).tolist()
    amounts[2_000] = 1e6
    events = [
        {
            "ts": MONDAY + row,
            "amount": amount,
            "country": "DE",
            "card": {"number": f"VISA{row % 50}"},
        }
        for row, amount in enumerate(amounts)
    ]
    events[2_500]["amount"], events[2_501]["ts"] = "lots", "VISA-slipped"
    lines = [*map(json.dumps, events), '{"card": {"number": "VISA-broken"', ""]
    (tmp_path / "events.jsonl").write_text("\n".join(lines))
    hook, received = {"status": 503}, []

    def answer(request):
        received.append((hook["status"], request.body))
        return hook["status"], {}

    def taken():
        return [body for status, body in received if status == 200 and body["score"] > 8]

    address = f"127.0.0.1:{free_port()}"
    with http_stub(answer) as url, (tmp_path / "log").open("w") as log:
        (tmp_path / "odd.yml").write_text(CONFIG % url)
        command = (ODDWATCH, "run", "odd.yml", "--http", address)
        options = {"cwd": tmp_path, "stdout": log, "stderr": subprocess.STDOUT}
        with running(*command, **options):
            wait_for(lambda: received, 300)
            wait_for(
                lambda: httpx.get(f"http://{address}/api/incidents?status=resolved").json()["total"]
            )
            httpx.put(f"http://{address}/api/monitors/pay/threshold", json={"value": 7})
        hook["status"] = 200
        with running(*command, **options):
            wait_for(lambda: len(taken()) == 2)
            kept = httpx.get(f"http://{address}/api/monitors/pay/threshold").json()
    assert kept["threshold"] == "7"
    assert [each["status"] for each in taken()] == ["firing", "resolved"]
    assert taken()[0]["entity"] == Redactor(["card"], "s3cret").hash("VISA0")
    written = [
        path for path in tmp_path.rglob("*") if path.is_file() and path.name != "events.jsonl"
    ]
    assert "dead-letters.jsonl" in [path.name for path in written]
    assert not [path for path in written if b"VISA" in path.read_bytes()]
    assert "VISA" not in str(received)
