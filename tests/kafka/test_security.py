import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.admin import ACLResourcePatternType as Match

from connectors.kafka import backtest
from connectors.kafka.service import KafkaService
from connectors.kafka.settings import KafkaSource
from stream.errors import InputError
from tests.kafka.broker import Broker, free_port, wait_for
from tests.kafka.traffic import await_alerts, configure, payments, watch

LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "OPEN": "SASL_PLAINTEXT"}
MODULES = "org.apache.kafka.common.security"
QUICK = {"bootstrap_timeout_ms": 1500}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("certificates"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other.pem")
    for owner in ("broker", "client"):
        leaf = authority.issue_cert("127.0.0.1", common_name=owner)
        key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        pem = (
            key.private_bytes(*form, serialization.NoEncryption()) + leaf.cert_chain_pems[0].bytes()
        )
        (folder / f"{owner}.pem").write_bytes(pem)
    return folder


@pytest.fixture(scope="module")
def secure(files):
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/,DEFAULT",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:client;User:ann",
    }
    plain = f'{MODULES}.plain.PlainLoginModule required user_ann="sesame" user_bob="sesame";'
    for listener in ("login", "open"):
        properties[f"listener.name.{listener}.plain.sasl.jaas.config"] = plain
        for bits in (256, 512):
            key = f"listener.name.{listener}.scram-sha-{bits}.sasl.jaas.config"
            properties[key] = f"{MODULES}.scram.ScramLoginModule required;"
    users = [f"SCRAM-SHA-{bits}=[name=ann,password=sesame]" for bits in (256, 512)]
    with Broker(LISTENERS, properties, users) as broker:
        broker.create("payments")
        broker.produce("payments", payments(0, 1201))
        yield broker


def source(secure, files, listener, tls=None, user=None, mechanism="PLAIN", password="sesame"):
    return {
        "brokers": secure.addresses[listener],
        "topics": ["payments"],
        "tls": tls and {key: files / f"{value}.pem" for key, value in tls.items()},
        "sasl": user and {"mechanism": mechanism, "username": user, "password": password},
    }


@pytest.mark.parametrize(
    "way",
    [
        ("TLS", {"ca": "ca"}),
        ("MUTUAL", {"ca": "ca", "certificate": "client"}),
        ("LOGIN", {"ca": "ca"}, "ann", "PLAIN"),
        ("LOGIN", {"ca": "ca"}, "ann", "SCRAM-SHA-512"),
        ("OPEN", None, "ann", "SCRAM-SHA-256"),
    ],
)
def test_alerts_flow(secure, files, name, serve, way):
    service = serve(configure(secure, name, watch("event"), source(secure, files, *way)))
    assert await_alerts(service, 1, status="firing")


@pytest.mark.parametrize(
    ("way", "message"),
    [
        (("OPEN", None, "ann", "PLAIN", "guess"), "refused the user name or password"),
        (("OPEN", None, "ann", "SCRAM-SHA-256", "guess"), "refused the user name or password"),
        (("TLS", {"ca": "other"}), "is not trusted"),
        (("MUTUAL", {"ca": "ca"}), "tls"),
        (("TLS",), "check that tls and sasl"),
        (("OPEN",), "check that tls and sasl"),
    ],
)
def test_a_failed_login_says_why(secure, files, name, way, message):
    chosen = source(secure, files, *way) | {"client": QUICK}
    with pytest.raises(InputError, match=message) as raised:
        KafkaService(configure(secure, name, watch("event"), chosen))
    assert "guess" not in str(raised.value)


def test_an_unreachable_broker_is_named():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(InputError, match=f"cannot reach Kafka at {address}"):
        backtest.sample(KafkaSource(brokers=address, topics="payments", client=QUICK))


def test_the_topics_and_rights_that_it_asks_for_are_enough(secure, files, name, serve):
    config = configure(secure, name, watch("event"), source(secure, files, "OPEN", None, "bob"))
    kinds = {"topic": "TOPIC", "topics": "TOPIC", "group": "GROUP", "groups": "GROUP"}

    def complaint():
        with pytest.raises(InputError) as raised:
            KafkaService(config)
        return str(raised.value)

    def grant(right):
        operations, _, target = right.partition(" on ")
        kind = ResourceType[kinds.get(target.split()[0], "TRANSACTIONAL_ID")]
        match = Match.PREFIXED if "prefixed" in target else Match.LITERAL
        pattern = ResourcePattern(kind, target.split()[-1], match)
        names = operations.replace(" and", ",").replace("eConfigs", "e_Configs").upper().split(", ")
        allow = ACLPermissionType.ALLOW
        with secure.admin() as admin:
            admin.create_acls(
                [ACL("User:bob", "*", ACLOperation[it], allow, pattern) for it in names]
            )

    assert "not allowed to read the topic 'payments'" in complaint()
    grant("Read on topic payments")
    said = wait_for(lambda: "cannot create" in (text := complaint()) and text)
    topics, rights = said.split("create them:\n")[1].split("and these ACLs:\n")
    for right in rights.splitlines():
        grant(right.strip())
    for topic, partitions, *settings in map(str.split, topics.splitlines()):
        secure.create(
            topic, int(partitions.split("=")[1]), **dict(it.split("=") for it in settings)
        )
    service = serve(config)
    assert await_alerts(service, 1, status="firing")
    assert wait_for(lambda: service.alert_log.read("hook", 0.2))
