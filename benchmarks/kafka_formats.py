"""Messages a CPU second from a fetch to columns, in each format."""

import json
import struct
from typing import Any

from benchmarks.harness import cpu_seconds, parser, print_table
from benchmarks.kafka_load import FIELDS, messages
from connectors.kafka.formats import Formats
from connectors.kafka.records import Fetched
from connectors.kafka.settings import KafkaSource
from tests.kafka.registry_stub import RegistryStub
from tests.kafka.test_formats import avro, record
from tests.kafka.test_records import batch_of

AVRO = record("E", **dict.fromkeys(FIELDS, "double"))
PROTOBUF = "".join(f"double {name} = {at + 1};" for at, name in enumerate(FIELDS))


def as_protobuf(event: dict[str, float]) -> bytes:
    pairs = enumerate(event.values(), start=1)
    return b"\0" + b"".join(struct.pack("<Bd", number << 3 | 1, value) for number, value in pairs)


def rate(values: list[bytes], fields: list[str], **source: Any) -> float:
    fetched = batch_of(
        (0, b"user%d" % (number % 1000), value, [("region", b"eu")])
        for number, value in enumerate(values)
    )
    formats = Formats(KafkaSource(brokers="-", topics="t", **source), fields, None, patience=60)

    def decode() -> None:
        events, _ = formats.decode(Fetched(fetched, 0).take(), {"topic": "t", "partition": 0})
        assert len(events) == len(values)

    return len(values) / cpu_seconds(decode, repeats=4)


def main() -> None:
    parser(__doc__).parse_args()
    texts = messages(20_000)
    events = list(map(json.loads, texts))
    rows = [
        ["JSON", rate(texts, FIELDS)],
        ["JSON, the key and a header", rate(texts, [*FIELDS, "$key", "$headers.region"])],
    ]
    with RegistryStub() as registry:
        for name, kind, schema, payloads in (
            ("json-schema", "JSON", "{}", texts),
            ("avro", None, AVRO, (avro(AVRO, event) for event in events)),
            (
                "protobuf",
                "PROTOBUF",
                f'syntax = "proto3"; message E {{{PROTOBUF}}}',
                map(as_protobuf, events),
            ),
        ):
            frame = registry.register(name, schema, kind)
            values = [frame + payload for payload in payloads]
            rows.append([name, rate(values, FIELDS, format=name, registry=registry.url)])
    print_table(["ten numbers as", "messages a CPU second"], rows)


if __name__ == "__main__":
    main()
