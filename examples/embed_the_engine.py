"""The engine inside your own program: batches in, alerts out, and a snapshot to carry on from."""

import numpy as np

from stream import snapshot
from stream.batch import Batch
from stream.engine import Engine
from stream.monitors.kinds import monitor_settings

monitors = {"odd-order": monitor_settings(kind="event", fields=["amount"], threshold="0.001%")}

engine = Engine(monitors)
engine.process(Batch.of({"amount": np.random.default_rng(0).lognormal(3, 0.5, 5_000)}))
stored = snapshot.encode(engine.state())

restarted = Engine(monitors)
restarted.restore(snapshot.decode(stored))
for alert in restarted.process(Batch.of({"amount": [21, 9_400, 18]}, first_row=5_000)).alerts:
    print(alert["status"], alert["origin"], alert["summary"])
