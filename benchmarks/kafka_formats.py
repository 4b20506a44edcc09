"""Messages a CPU second from a fetch to columns, in each format."""

import io
import json
import struct
from typing import Any

import fastavro
from kafka.record.memory_records import MemoryRecordsBuilder

from benchmarks.harness import cpu_seconds, parser, print_table
from benchmarks.kafka_load import FIELDS, messages
from connectors.kafka.formats import Formats
from connectors.kafka.records import Fetched
from connectors.kafka.settings import KafkaSource
from tests.kafka.registry_stub import RegistryStub

AVRO = {"type": "record", "name": "E", "fields": [{"name": it, "type": "double"} for it in FIELDS]}
PROTOBUF = "".join(f"double {name} = {at + 1};" for at, name in enumerate(FIELDS))


def as_avro(event: dict[str, float]) -> bytes:
    written = io.BytesIO()
    fastavro.schemaless_writer(written, AVRO, event)
    return written.getvalue()


def as_protobuf(event: dict[str, float]) -> bytes:
    pairs = enumerate(event.values(), start=1)
    return b"\0" + b"".join(struct.pack("<Bd", number << 3 | 1, value) for number, value in pairs)


def rate(values: list[bytes], fields: list[str], **source: Any) -> float:
    builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=2**30)
    for number, value in enumerate(values):
        builder.append(None, b"user%d" % (number % 1000), value, [("region", b"eu")])
    builder.close()
    fetched = bytes(builder.buffer())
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
            ("avro", None, AVRO, map(as_avro, events)),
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
