"""Three real Kafka nodes on loopback, with every topic on all of them."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from tests.kafka.broker import Broker, free_port, wait_for

REPLICAS = 3


class Cluster(Broker):
    """`kill` and `start` take the nodes in turn, and the other two carry on."""

    replicas = REPLICAS

    def __init__(self):
        ports = {number: free_port() for number in range(1, REPLICAS + 1)}
        voters = ",".join(f"{number}@127.0.0.1:{port}" for number, port in ports.items())
        shared = {
            "controller.quorum.voters": voters,
            "default.replication.factor": REPLICAS,
            "offsets.topic.replication.factor": REPLICAS,
            "transaction.state.log.replication.factor": REPLICAS,
            "transaction.state.log.min.isr": REPLICAS - 1,
            "min.insync.replicas": REPLICAS - 1,
            "leader.imbalance.check.interval.seconds": 10,
        }
        self._nodes = [
            Broker(properties={**shared, "node.id": number}, controller_port=port)
            for number, port in ports.items()
        ]
        self.address = ",".join(node.address for node in self._nodes)
        self.folder = self._nodes[0].folder
        self._turns = cycle(self._nodes)

    def __enter__(self):
        with ThreadPoolExecutor(REPLICAS) as pool:  # None starts without a quorum.
            list(pool.map(Broker.__enter__, self._nodes))
        return self

    def __exit__(self, *_):
        for node in self._nodes:
            node.__exit__()

    def kill(self):
        wait_for(self._is_in_sync, what="every replica to catch up")
        self._down = next(self._turns)
        self._down.kill()

    def start(self):
        self._down.start()

    def _is_in_sync(self):
        with self.admin() as admin:
            partitions = (each for topic in admin.describe_topics() for each in topic["partitions"])
            return all(len(each["isr_nodes"]) == REPLICAS for each in partitions)
