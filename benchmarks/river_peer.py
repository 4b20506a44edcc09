"""The peer for event monitors: River's scaler and HalfSpaceTrees over a JSON Lines file."""

import json
import sys
from typing import Any


def river_model() -> Any:
    from river import anomaly, preprocessing

    return preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)


def score_file(path: str) -> float:
    model, highest = river_model(), 0.0
    with open(path) as lines:
        for line in lines:
            event = json.loads(line)
            del event["ts"]
            highest = max(highest, model.score_one(event))
            model.learn_one(event)
    return highest


if __name__ == "__main__":
    print(score_file(sys.argv[1]))
