"""The options of kafka-python's clients, and what to say when they cannot connect."""

import logging
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

from connectors.kafka.settings import KafkaSource, Tls
from stream.errors import InputError, suggestion

Result = TypeVar("Result")

log = logging.getLogger("connectors.kafka")

PATIENCE = 20.0
"""Seconds that one call to the cluster may take."""
_DEFAULTS = {
    "client_id": "oddwatch",
    "bootstrap_timeout_ms": 5_000,
    "request_timeout_ms": int(PATIENCE * 1000),
    "max_block_ms": int(PATIENCE * 1000),
    "reconnect_backoff_max_ms": 1_000,
    "session_timeout_ms": 6_000,
    "heartbeat_interval_ms": 500,
    "max_poll_interval_ms": 30_000,
    # Only a last resort: the other workers abort a lost worker's transaction at once.
    "transaction_timeout_ms": 30_000,
    "fetch_max_bytes": 8 * 2**20,
    "max_partition_fetch_bytes": 4 * 2**20,
    "max_request_size": 64 * 2**20,
    "metrics_enabled": False,
}
_FIXED = {
    "acks": -1,
    "enable_idempotence": True,
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "auto_offset_reset": "earliest",
    "allow_auto_create_topics": False,
}
"""Exactly-once rests on these."""
_RESERVED = {*_FIXED, "group_id", "group_instance_id", "transactional_id"}
_RESERVED |= {"partition_assignment_strategy"}


def options(source: KafkaSource, client: Any, **defaults: Any) -> dict[str, Any]:
    """What this class of client takes of the source's settings."""
    chosen = {**_DEFAULTS, **defaults, **_security(source), **_passed(source), **_FIXED}
    chosen["bootstrap_servers"] = _brokers(source)
    return {key: value for key, value in chosen.items() if key in client.DEFAULT_CONFIG}


def connect(source: KafkaSource) -> KafkaAdminClient:
    """A process's first client. It fails within seconds, saying why."""
    complaints, library = _Complaints(), logging.getLogger("kafka")
    library.addHandler(complaints)
    # kafka-python logs every retry. What matters comes back as an error, and is reported then.
    library.propagate = log.isEnabledFor(logging.DEBUG)
    try:
        return KafkaAdminClient(**options(source, KafkaAdminClient))
    except InputError:
        raise
    except (KafkaError, ValueError) as error:
        raise InputError(_diagnosis(source, complaints.errors or [str(error)])) from None
    finally:
        library.removeHandler(complaints)


class Consumer(KafkaConsumer):
    def __init__(self, source: KafkaSource, **own: Any) -> None:
        try:
            super().__init__(**options(source, KafkaConsumer) | own)
        except KafkaError:
            self._client.close()  # Or each failed attempt leaves a thread behind.
            raise


def discard(producer: KafkaProducer) -> None:
    """Unlike `close`, never waits for a broker and never raises."""
    producer._closed = True
    producer._unregister_cleanup()
    producer._sender.force_close()


def tls_context(tls: Tls) -> ssl.SSLContext:
    for path in (tls.ca, tls.certificate, tls.key):
        if path and not path.is_file():
            raise InputError(f"tls: there is no file {path}")
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.certificate:
            password = tls.key_password.get_secret_value() if tls.key_password else ""
            context.load_cert_chain(tls.certificate, tls.key, password)
    except OSError as error:
        raise InputError(
            f"tls: cannot load the certificates ({error.strerror}); they must be PEM files, "
            "and an encrypted key needs its key_password"
        ) from None
    return context


def in_background(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Unlike a pool's threads, this one does not keep the process from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _brokers(source: KafkaSource) -> list[str]:
    return [address.strip() for entry in source.brokers for address in entry.split(",")]


def _security(source: KafkaSource) -> dict[str, Any]:
    transport = "SSL" if source.tls else "PLAINTEXT"
    chosen: dict[str, Any] = {"security_protocol": transport}
    if source.tls:
        chosen["ssl_context"] = context = tls_context(source.tls)
        context.check_hostname = bool(_passed(source).get("ssl_check_hostname", True))
    if source.sasl:
        chosen |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": source.sasl.mechanism,
            "sasl_plain_username": source.sasl.username,
            "sasl_plain_password": source.sasl.password.get_secret_value(),
        }
    return chosen


def _passed(source: KafkaSource) -> dict[str, Any]:
    passed = {key.replace(".", "_"): value for key, value in source.client.items()}
    known = {*KafkaConsumer.DEFAULT_CONFIG, *KafkaProducer.DEFAULT_CONFIG}
    for key in passed:
        if key in _RESERVED:
            raise InputError(f"source.kafka.client: exactly-once needs oddwatch's own {key}")
        if key not in known:
            hint = suggestion(key, known)
            raise InputError(f"source.kafka.client: kafka-python has no setting {key!r}{hint}")
    return passed


class _Complaints(logging.Handler):
    """kafka-python raises only a timeout; the cause is in its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.errors: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        cause = record.getMessage().partition("failed: ")[2].partition(" (backoff")[0]
        if cause and record.name == "kafka.net.manager":
            self.errors.append(cause)


def _diagnosis(source: KafkaSource, errors: list[str]) -> str:
    where, said = f"Kafka at {', '.join(_brokers(source))}", " ".join(errors)
    if source.sasl and "UnsupportedSaslMechanism" in said:
        return f"{where} does not offer the SASL mechanism {source.sasl.mechanism}"
    if source.sasl and "SaslAuthenticationFailed" in said:
        return f"{where} refused the user name or password of {source.sasl.username!r}"
    if "CERTIFICATE_VERIFY_FAILED" in said:
        return f"the certificate of {where} is not trusted; check tls.ca ({errors[0]})"
    if "Handshake" in said or "SSL" in said:
        return f"TLS with {where} failed; check tls and tls.certificate ({errors[0]})"
    if "disconnected" in said or "InvalidReceive" in said or "reset" in said:
        # Its refusal of a password is often lost as it hangs up.
        blamed = "refused the user name or password, or " if source.sasl else ""
        return f"{where} {blamed}hung up; check that tls and sasl are as that port expects"
    return f"cannot reach {where} ({errors[0]})"
