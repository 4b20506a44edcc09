"""Events a second through one worker, beside Quix Streams and Faust; then through four workers.

Each subject warms up, and is then timed on a backlog until it has committed all of it.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import parser, print_table
from benchmarks.kafka_load import (
    MONITOR,
    Flood,
    Service,
    consumed,
    cpu_seconds_of,
    create_source,
    held_back,
    write_config,
)
from tests.kafka.broker import Broker, wait_for

PARTITIONS = 4
PEERS = {"quix": ("Quix Streams + River", 300_000), "faust": ("Faust + River", 100_000)}
Rates = tuple[float, float]
"""Events a second, and events a CPU second."""


class Bench:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._flood, self._admin = broker, Flood(broker), broker.admin()

    def oddwatch(self, name: str, count: int, workers: int) -> Rates:
        create_source(self._broker, name, PARTITIONS)
        config = write_config(self._broker, name, {"odd": {**MONITOR, "shards": workers}})
        with ExitStack() as stack:
            services = [stack.enter_context(Service(config)) for _ in range(workers)]
            wait_for(lambda: all(each.metric("lanes") == 1 for each in services), 300)

            def await_scores(total: int) -> None:
                while sum(each.metric("events_total") for each in services) < total:
                    time.sleep(0.2)

            processes = [each.process for each in services]
            return self._rates(name, processes, 40_000 * workers, count, await_scores)

    def peer(self, name: str, peer: str, python: str) -> Rates:
        create_source(self._broker, name, PARTITIONS)
        self._broker.create(f"{name}-alerts")
        script = Path(__file__).with_name("kafka_peers.py")
        command = [python, str(script), peer, self._broker.address, name, name]
        with subprocess.Popen(
            command, cwd=self._broker.folder, stdout=subprocess.DEVNULL
        ) as process:
            try:
                return self._rates(name, [process], 4_000, PEERS[peer][1], lambda total: None)
            finally:
                process.kill()

    def _rates(
        self,
        name: str,
        processes: list[subprocess.Popen[bytes]],
        warm_up: int,
        count: int,
        await_scores: Callable[[int], None],
    ) -> Rates:
        def drain(more: int, total: int) -> Rates:
            with held_back(self._broker, name, PARTITIONS):
                self._flood.send(name, PARTITIONS, more)
                began, spent = time.perf_counter(), cpu_seconds_of(processes)
            wait_for(lambda: consumed(self._admin, name) >= total - PARTITIONS, 600, name)
            await_scores(total)
            return more / (time.perf_counter() - began), more / (cpu_seconds_of(processes) - spent)

        drain(warm_up, warm_up)
        return drain(count, warm_up + count)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--events", type=int, default=3_000_000)
    options.add_argument("--peers", default=sys.executable, metavar="PYTHON", help="has the peers")
    chosen = options.parse_args()
    with Broker() as broker:
        bench = Bench(broker)
        one = bench.oddwatch("one", chosen.events, workers=1)
        rates = {PEERS[peer][0]: bench.peer(peer, peer, chosen.peers) for peer in PEERS}
        four = bench.oddwatch("four", chosen.events, workers=4)
    print_table(
        ["one worker", "events/s", "events/CPU s", "oddwatch's lead", "by CPU"],
        [
            [name, *it, one[0] / it[0], one[1] / it[1]]
            for name, it in {"oddwatch": one, **rates}.items()
        ],
    )
    print_table(
        ["workers and shards", "CPU µs per event", "against one"],
        [[1, 1e6 / one[1], 1.0], [4, 1e6 / four[1], one[1] / four[1]]],
    )


if __name__ == "__main__":
    main()
