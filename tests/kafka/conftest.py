import threading
import uuid
from contextlib import ExitStack, contextmanager

import pytest

from connectors.kafka.service import KafkaService
from tests.kafka.broker import Broker


@pytest.fixture(scope="package")
def broker():
    with Broker() as running:
        yield running


@pytest.fixture
def name():
    return f"test{uuid.uuid4().hex[:8]}"


@pytest.fixture
def serve():
    """Starts a worker on a thread. It runs until its `stop()`, or the end of the test."""

    @contextmanager
    def running(config, *options):
        stop, errors = threading.Event(), []

        def run():
            try:
                service.run(stop)
            except Exception as error:
                errors.append(error)

        with KafkaService(config, *options) as service:
            thread = threading.Thread(target=run)
            thread.start()
            try:
                yield service
            finally:
                stop.set()
                thread.join()
        assert not errors

    with ExitStack() as everything:

        def start(config, *options):
            own = everything.enter_context(ExitStack())
            service = own.enter_context(running(config, *options))
            service.stop = own.close
            return service

        yield start
