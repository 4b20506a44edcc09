"""False alerts on clean streams, and planted anomalies found, through a whole event lane."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from benchmarks.harness import parser, print_table
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from stream.output import Output

WIDTH = 5
Stream = Callable[[np.random.Generator, int], list[np.ndarray]]


def gaussian(rng, count):
    return list(rng.normal(size=(WIDTH, count)))


def heavy_tailed(rng, count):
    tails = [*rng.standard_t(3, (2, count)), *rng.lognormal(0, 1.5, (2, count))]
    return [*tails, rng.pareto(2, count)]


def counts(rng, count):
    return [rng.poisson(mean, count) for mean in (0.05, 0.5, 2, 5, 40)]


def mixture(rng, count):
    part = rng.choice(4, count, p=[0.6, 0.25, 0.12, 0.03])
    centres, spreads = rng.normal(0, 6, (WIDTH, 4)), rng.uniform(0.3, 2, (WIDTH, 4))
    return list(rng.normal(centres[:, part], spreads[:, part]))


def categories(rng, count):
    words = np.array([f"v{number}" for number in range(500)])
    shares = [0.9, 0.07, 0.02, 0.007, 0.003]
    chosen = [rng.zipf(1.7, count) % 500, rng.choice(5, count, p=shares)]
    return [*(words[each] for each in chosen), *gaussian(rng, count)[:3]]


def autocorrelated(memory: float) -> Stream:
    def stream(rng, count):
        noise = rng.normal(size=(WIDTH, count + 2000))
        return list(lfilter([1], [1, -memory], noise)[:, 2000:])

    return stream


STREAMS: dict[str, Stream] = {
    "Gaussian": gaussian,
    "heavy-tailed": heavy_tailed,
    "counts": counts,
    "mixture": mixture,
    "categories": categories,
    "autocorrelated, 0.9": autocorrelated(0.9),
    "autocorrelated, 0.99": autocorrelated(0.99),
}


def run(columns: list[np.ndarray], threshold: float) -> tuple[np.ndarray, Output]:
    named = {f"f{at}": column for at, column in enumerate(columns)}
    settings = monitor_settings(kind="event", fields=list(named), threshold=threshold)
    output = Lane("bench", settings).process(Batch.of(named))
    return np.concatenate([scored.surprise for scored in output.scored]), output


def false_alerts(stream: Stream, threshold: float, events: int, seeds: int) -> list[float]:
    """Flagged events, and incidents, as multiples of the request."""
    flagged = incidents = 0
    for seed in range(seeds):
        surprise, output = run(stream(np.random.default_rng(seed), events), threshold)
        flagged += np.count_nonzero(surprise >= threshold)
        incidents += sum(alert["status"] == "firing" for alert in output.alerts)
    requested = seeds * events * 10**-threshold
    return [flagged / requested, incidents / requested]


def planted(width: int, position: int, threshold: float) -> int:
    """In how many of 100 Gaussian streams one value, 8 standard deviations out, is flagged."""
    found = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        columns = rng.normal(size=(width, position + 1))
        columns[rng.integers(width), position] = rng.choice([-8, 8])
        found += int(run(list(columns), threshold)[0][position] >= threshold)
    return found


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--events", type=int, default=250_000, help="in each clean stream")
    options.add_argument("--seeds", type=int, default=4, help="clean streams of each kind")
    chosen = options.parse_args()
    rows = [
        [
            name,
            *(
                ratio
                for at in (3, 4)
                for ratio in false_alerts(stream, at, chosen.events, chosen.seeds)
            ),
        ]
        for name, stream in STREAMS.items()
    ]
    header = ["flagged ÷ request at 1e-3", "incidents", "flagged ÷ request at 1e-4", "incidents"]
    print_table(["clean stream", *header], rows)
    cases = [(1, 1000), (5, 300), (10, 1000), (10, 3000), (50, 1000)]
    rows = [[width, position, planted(width, position, 4)] for width, position in cases]
    print_table(["fields", "events before it", "found of 100, at 1e-4"], rows)


if __name__ == "__main__":
    main()
