"""Three real Kafka nodes on loopback, with every topic on all of them."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from tests.kafka.broker import Broker, free_port, wait_for


class Cluster(Broker):
    """`kill` and `start` take the nodes in turn, and the other two carry on."""

    replicas = 3

    def __init__(self):
        ports = {number: free_port() for number in range(1, self.replicas + 1)}
        voters = ",".join(f"{number}@127.0.0.1:{port}" for number, port in ports.items())
        shared = {
            "controller.quorum.voters": voters,
            "default.replication.factor": self.replicas,
            "offsets.topic.replication.factor": self.replicas,
            "transaction.state.log.replication.factor": self.replicas,
            "transaction.state.log.min.isr": self.replicas - 1,
            "min.insync.replicas": self.replicas - 1,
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
        with ThreadPoolExecutor(self.replicas) as pool:  # None starts without a quorum.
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
            return all(len(each["isr_nodes"]) == self.replicas for each in partitions)
