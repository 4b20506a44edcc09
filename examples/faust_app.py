"""A Faust application with oddwatch monitors on one of its topics.

pip install 'oddwatch[faust]'
python examples/faust_app.py worker --without-web -l info
"""

import os

import faust

from connectors.kafka.faust_host import watch

app = faust.App(
    os.environ.get("APP", "shop"),
    broker=f"kafka://{os.environ.get('BROKER', 'localhost:9092')}",
    broker_session_timeout=6,
    broker_heartbeat_interval=1,
)
payments = app.topic(os.environ.get("TOPIC", "payments"))
alerts = app.topic(os.environ.get("ALERTS", "alerts"))

watch(
    app,
    payments,
    alerts,
    time="ts",
    monitors={"odd-payment": {"kind": "event", "fields": ["amount", "size"], "entity": "payer"}},
)

if __name__ == "__main__":
    app.main()
