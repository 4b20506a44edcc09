"""Kills, freezes and moves workers, and kills the broker, under load; then counts the damage."""

import random
import sys

from benchmarks.harness import parser, print_table
from tests.kafka.broker import Broker
from tests.kafka.cluster import Cluster
from tests.kafka.faults import WEIGHTS, Ordeal


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--faults", type=int, default=200)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--cluster", action="store_true", help="three brokers, killed more often")
    chosen = options.parse_args()
    weights = WEIGHTS | {"kill_broker": 25} if chosen.cluster else WEIGHTS
    draw = random.Random(chosen.seed)
    faults = draw.choices(list(weights), list(weights.values()), k=chosen.faults)
    with Cluster() if chosen.cluster else Broker() as broker:
        verdict = Ordeal(broker, "ordeal", chosen.seed).run(faults)
    print_table(["measure", "result"], list(vars(verdict).items()))
    sys.exit(not verdict.is_clean)


if __name__ == "__main__":
    main()
