import io
import json
import struct
from datetime import UTC, datetime

import fastavro
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from kafka import KafkaProducer

from connectors.decoding.times import TimeField
from connectors.kafka import backtest, protobuf
from connectors.kafka.formats import Formats
from connectors.kafka.records import Fetched
from connectors.kafka.registry import RegistryAway, Schema
from connectors.kafka.settings import KafkaSource
from connectors.proposal.proposal import propose
from connectors.scan.inputs import open_input
from stream.units import SECOND
from tests.kafka.broker import wait_for
from tests.kafka.registry_stub import RegistryStub
from tests.kafka.test_records import batch_of
from tests.kafka.traffic import START, await_alerts, configure, counted, payments, watch


@pytest.fixture
def registry():
    with RegistryStub() as stub:
        yield stub


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": k, "type": v} for k, v in fields.items()],
    }


def avro(schema, value):
    written = io.BytesIO()
    fastavro.schemaless_writer(written, schema, value)
    return written.getvalue()


def decode(values, fields, time=None, key=None, headers=(), **source):
    formats = Formats(KafkaSource(brokers="-", topics="t", **source), fields, time, patience=60)
    messages = Fetched(batch_of([(5, key, value, list(headers)) for value in values]), 0).take()
    events, letters = formats.decode(messages, {"topic": "t", "partition": 0})
    return [events.record(row, fields) for row in range(len(events))], letters, events


def test_avro_schemas_evolve_and_refer_to_others(registry):
    at = {"type": "long", "logicalType": "timestamp-millis"}
    device = record("Device", os="string")
    old = record("Payment", at=at, amount="int")
    new = record("Payment", at=at, amount="double", device=["null", device])
    registry.register("Device", device)
    first = registry.register("old", old)
    referring = record("Payment", at=at, amount="double", device=["null", "Device"])
    second = registry.register("new", referring, references=["Device"])
    moment = datetime(2027, 1, 2, tzinfo=UTC)
    values = [
        first + avro(old, {"at": moment, "amount": 3}),
        second + avro(new, {"at": moment, "amount": 2.5, "device": {"os": "ios"}}),
        second + b"\x01",
        b"\0\0\0\3\7x",
        b"{}",
    ]
    rows, letters, events = decode(
        values, ["amount", "device.os"], TimeField("at"), format="avro", registry=registry.url
    )
    assert rows == [{"amount": 3, "device.os": None}, {"amount": 2.5, "device.os": "ios"}]
    assert set(events.time) == {moment.timestamp() * SECOND}
    assert [letter.event for letter in letters] == values[2:]
    for letter, reason in zip(
        letters, ["does not fit", "does not have", "wire format"], strict=True
    ):
        assert reason in letter.reason


def test_avro_that_could_crash_or_hang_a_worker_is_a_dead_letter(registry):
    chain = registry.register("chain", record("Link", next=["null", "Link"]))
    nothing = registry.register("nothing", record("List", items={"type": "array", "items": "null"}))
    values = [chain + b"\x02" * 500_000, nothing + b"\xfe" + b"\xff" * 7 + b"\x01", chain + b"\0"]
    rows, letters, _ = decode(values, ["next"], format="avro", registry=registry.url)
    assert (len(rows), len(letters)) == (1, 2)


def test_protobuf_finds_the_message_by_its_index(registry):
    registry.register("a/os.proto", 'syntax = "proto3"; enum Os { IOS = 0; WEB = 1; }', "PROTOBUF")
    text = """syntax = "proto3"; package shop;
        import "a/os.proto"; import "google/protobuf/timestamp.proto";
        message Payment { double total_amount = 1; Os os = 2; google.protobuf.Timestamp at = 3; }
        message Outer {
            message Refund { int64 total_amount = 1; google.protobuf.Timestamp at = 3; }
        }
    """
    header, at = registry.register("p", text, "PROTOBUF", ["a/os.proto"]), b"\x1a\x02\x08\x07"
    values = [
        header + b"\0" + b"\x09" + struct.pack("<d", 2.5) + b"\x10\x01" + at,
        header + b"\0" + at,
        header + b"\x04\x02\x00" + b"\x08\x09" + at,
        header + b"\x02\x0a",
    ]
    rows, letters, events = decode(
        values, ["total_amount", "os"], TimeField("at"), format="protobuf", registry=registry.url
    )
    assert [tuple(row.values()) for row in rows] == [(2.5, "WEB"), (0, "IOS"), (9, None)]
    assert set(events.time) == {7 * SECOND} and len(letters) == 1


def test_protobuf_values_are_those_of_the_librarys_own_conversion():
    text = """syntax = "proto3"; import "google/protobuf/wrappers.proto";
        import "google/protobuf/any.proto"; import "google/protobuf/struct.proto";
        message Node {
            enum Os { IOS = 0; WEB = 1; }
            float share = 1; bytes raw = 2; optional int32 unset = 3; optional int32 zero = 4;
            repeated Os systems = 5; map<int32, Node> children = 6; repeated double vector = 7;
            oneof choice { string word = 8; bool flag = 9; }
            google.protobuf.StringValue wrapped = 10; Node parent = 11; Os os = 12;
            map<bool, string> sides = 13; google.protobuf.NullValue nothing = 14;
            google.protobuf.Any packed = 15;
        }
    """
    schema, pool = Schema(text, {}), descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(protobuf._compile(schema)).file:
        pool.Add(file)
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Node"))(
        share=0.1, raw=b"\xff", zero=0, systems=[1, 7], vector=[1.5], flag=False
    )
    message.wrapped.value, message.children[3].parent.word = "w", "deep"
    message.sides[True] = "heads"
    message.packed.Pack(type(message)(word="inner"))
    expected = json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, descriptor_pool=pool
    )
    assert protobuf.parser(schema)(b"\0" + message.SerializeToString()) == expected


def test_protobuf_from_kafka_connect_has_built_in_imports_and_decimals(registry):
    text = """syntax = "proto3"; import "google/type/money.proto";
        import "confluent/meta.proto"; import "confluent/type/decimal.proto";
        message Row {
            message Sale { confluent.type.Decimal amount = 1 [(confluent.field_meta).doc = "-"]; }
            Sale after = 1; google.type.Money fee = 2;
        }
    """
    decimal = b"\x0a\x02" + (-1250).to_bytes(2, signed=True) + b"\x18\x02"
    value = registry.register("p", text, "PROTOBUF") + b"\0\x0a\x08\x0a\x06" + decimal
    fields, source = ["after.amount", "fee.units"], {"format": "protobuf", "registry": registry.url}
    _, _, events = decode([value + b"\x12\x02\x10\x07"], fields, **source)
    assert [events.column(name).numbers[0] for name in fields] == [-12.5, 7]


def test_a_schema_can_be_named_in_a_header_and_refer_to_a_deleted_subject(registry):
    registry.register("Device", record("Device", os="string"))
    registry.delete("Device")
    frame = registry.register("p", record("P", n="int", device="Device"), references=["Device"])
    headers = [("__value_schema_id", registry.by_guid(frame))]
    source = {"format": "avro", "registry": registry.url}
    rows, _, _ = decode([b"\0\x06ios"], ["n", "device.os"], headers=headers, **source)
    assert rows == [{"n": 0, "device.os": "ios"}]


def test_json_schema_needs_no_registry():
    rows, letters, _ = decode([b'\0\0\0\0\1{"a": 1}', b"\0\0\0\0\1{"], ["a"], format="json-schema")
    assert rows == [{"a": 1}] and letters[0].event == b"\0\0\0\0\1{"


def test_fields_come_from_the_key_and_headers(registry):
    fields = ["$key", "$key.id", "$headers.region", "$headers.none", "$topic"]
    rows, _, events = decode([b"{", b"{}"], fields, key=b'{"id":7}', headers=[("region", b"eu")])
    assert [list(row.values()) for row in rows] == [['{"id":7}', 7, "eu", None, "t"]]
    assert events.time.tolist() == [5000]

    key = registry.register("key", '"string"') + avro("string", "u1")
    value = registry.register("value", record("Nothing"))
    rows, _, _ = decode([value], ["$key"], key=key, format="avro", registry=registry.url)
    assert rows == [{"$key": "u1"}]


@pytest.mark.parametrize("status", [401, 404, 500])
def test_a_refusal_is_not_blamed_on_the_message(registry, status):
    registry.outage = status
    with pytest.raises(RegistryAway, match=str(status)):
        decode([b"\0\0\0\0\1"], ["a"], format="avro", registry=registry.url)


def test_a_registry_outage_pauses_only_the_topics_that_need_it(broker, name, serve, registry):
    schema = record("Payment", at="double", amount="double", size="double", payer="string")
    header, packed = registry.register("p", schema), f"{name}-avro"
    for topic in (name, packed):
        broker.create(topic)
    broker.produce(
        packed, (header + avro(schema, it | {"at": it["ts"]}) for it in payments(0, 1201))
    )
    broker.produce(name, payments(0, 50))
    monitors = {
        "avro": watch("event", topics=packed, threshold=8)["event"],
        "json": watch("event", topics=name, where={"shop": "s0"})["event"],
    }
    topics = [name, {"name": packed, "format": "avro", "time": "at"}]
    registry.outage = 503
    service = serve(configure(broker, name, monitors, {"topics": topics, "registry": registry.url}))
    wait_for(lambda: counted(service) == {"avro": 0, "json": 17})
    wait_for(lambda: "schema registry" in service.health().problem)
    assert service.health().alive and not service.health().ready
    registry.outage = None
    assert await_alerts(service, 1, status="firing")[0]["origin"]["topic"] == packed
    assert not broker.read(f"{name}.oddwatch.dead-letters")


def test_a_backtest_reads_between_two_times_in_order_with_no_group(broker, name):
    broker.create(name, 3)
    with KafkaProducer(bootstrap_servers=broker.address, linger_ms=20) as producer:
        for second in range(1, 300):
            value = b'{"n": %d}' % second if second != 150 else b"{"
            producer.send(name, value, partition=second % 3, timestamp_ms=1000 * second)
    source = KafkaSource(
        brokers=broker.address, topics=name, client={"max_partition_fetch_bytes": 99}
    )
    with broker.admin() as admin:
        groups = len(admin.list_groups())
        chunks = list(backtest.read_batches(source, ["n"], None, 100 * SECOND, 200 * SECOND))
        assert len(admin.list_groups()) == groups
    numbers = [number for events, _ in chunks for number in events.column("n").numbers]
    assert numbers == [number for number in range(100, 200) if number != 150]
    assert sum(len(letters) for _, letters in chunks) == 1
    latest, total = backtest.sample(source, 30)
    assert latest[-3:] == [{"n": 297}, {"n": 298}, {"n": 299}] and total == 299
    assert backtest.sample(source, 30, since=100 * SECOND)[0][0] == {"n": 100}


def test_a_topic_gets_the_proposal_of_a_file_with_its_events(broker, name, tmp_path):
    events = [{**event, "ts": START + 30 * at} for at, event in enumerate(payments(0, 3000))]
    broker.create(name)
    broker.produce(name, events)
    path = tmp_path / "events.jsonl"
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    of_topic, of_file = (
        propose(open_input([source], None).sample(None)).keys()
        for source in (f"kafka://{broker.address}/{name}", str(path))
    )
    assert of_topic == of_file and "odd-nodes" in of_file["monitors"]
