from tests.kafka.faults import WEIGHTS, Ordeal
from tests.kafka.traffic import MONITORS


def test_every_alert_arrives_once_through_every_kind_of_fault(broker, name):
    verdict = Ordeal(broker, name, seed=1).run([*WEIGHTS, "kill"])
    assert verdict.is_clean, verdict
    assert verdict.alerts.keys() == MONITORS.keys()
