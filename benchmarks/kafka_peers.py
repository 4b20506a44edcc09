"""The peers of `kafka_throughput`: River's scaler and HalfSpaceTrees, exactly once.

    python benchmarks/kafka_peers.py quix|faust BROKER TOPIC GROUP

It imports nothing of oddwatch, so it can run in an environment of its own.
"""

import sys
from typing import Any

from river import anomaly, preprocessing

_THRESHOLD = 0.99
_model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)


def _is_anomalous(event: dict[str, float]) -> bool:
    score = _model.score_one(event)
    _model.learn_one(event)
    return score > _THRESHOLD


def quix(broker: str, topic: str, group: str) -> None:
    from quixstreams import Application

    app = Application(
        broker,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        loglevel="WARNING",
    )
    app.dataframe(app.topic(topic)).filter(_is_anomalous).to_topic(app.topic(f"{group}-alerts"))
    app.run()


def faust(broker: str, topic: str, group: str) -> None:
    from faust import App

    app = App(
        group,
        broker=f"kafka://{broker}",
        processing_guarantee="exactly_once",
        broker_commit_interval=1.0,
        topic_partitions=1,
    )
    alerts = app.topic(f"{group}-alerts")

    @app.agent(app.topic(topic))
    async def score(events: Any) -> None:
        async for event in events:
            if _is_anomalous(event):
                await alerts.send(value=event)

    sys.argv[1:] = ["worker", "--without-web", "-l", "error"]
    app.main()


if __name__ == "__main__":
    {"quix": quix, "faust": faust}[sys.argv[1]](*sys.argv[2:])
