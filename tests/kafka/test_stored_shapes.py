"""What format 1 left in Kafka must stay readable."""

from pathlib import Path

from kafka import OffsetAndMetadata, TopicPartition

from connectors.kafka.parcel import Parcel
from connectors.kafka.seat import position_of
from connectors.kafka.site import Site
from connectors.kafka.source import SourcePartition
from connectors.kafka.start import Start
from connectors.kafka.store import Head
from stream.engine import abandon
from tests.kafka.traffic import MONITORS, configure

FIXTURES = Path(__file__).parents[1] / "fixtures" / "kafka"


def test_a_lane_record():
    parcel = Parcel.decode((FIXTURES / "lane-record-1").read_bytes())
    assert parcel.events.record(1, ["amount", "payer"]) == {"amount": None, "payer": "u2"}
    assert parcel.events.origin(1) == {"topic": "payments", "partition": 2, "offset": 8}
    assert (parcel.marks[0].front, parcel.sources) == (11_000_000, {"payments": 3})


def test_a_head():
    head = Head.decode((FIXTURES / "head-1").read_bytes())
    assert (head.position, head.checkpoint.position, head.commands[0][0]) == (
        (40, 5),
        (30, 0),
        (38, 0),
    )
    assert [alert["status"] for alert in abandon(head.incidents, "over").alerts] == ["resolved"]


def test_offset_metadata():
    committed = OffsetAndMetadata(9, (FIXTURES / "source-offset-1.json").read_text())
    partition = SourcePartition(Start("payments", 2), committed)
    assert partition.front == 11_000_000
    assert partition.has_fed("payments.oddwatch.lane.odd.0a1b2c3d") and not partition.has_fed("new")
    assert position_of(OffsetAndMetadata(40, "5 0a1b2c3d4e5f")) == (40, 5)


def test_the_control_topic(broker, name):
    broker.create(name)
    broker.create(f"{name}.oddwatch.control", **{"retention.ms": "-1"})
    entries = (FIXTURES / "control-1.jsonl").read_bytes().splitlines()
    broker.produce(f"{name}.oddwatch.control", entries)
    site = Site(configure(broker, name, {"odd": MONITORS["event"]}), None)
    site.close()
    assert site.board.controls["odd"].threshold().text == "7"
    assert site.start_of(TopicPartition("payments", 2)) == Start("payments", 2, 5, 9)
