import pytest

from connectors.config_file import load_config, parse_config
from stream.errors import InputError
from stream.units import MINUTE

VALID = """\
name: payments
source:
  kafka: {brokers: "localhost:9092", topics: [payments]}
monitors:
  spend:
    kind: series
    value: amount
    every: 1m
    aggregate: sum
    where: {country: [NO, 007]}
sinks:
  - kafka: {topic: alerts}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("every:", "evry:", r"line 8 .*unknown key 'evry'; did you mean 'every'"),
        ("monitors:", "Monitors:", r"line 4 .*did you mean 'monitors'"),
        ("topic: alerts", "topik: alerts", r"line 12 .*did you mean 'topic'"),
        ("1m", "60", r"line 8 .*not a duration"),
        ("kind: series", "kind: sereis", r"line 5 .*must be event, embedding, series or graph"),
        ("    kind: series\n", "", r"'kind' is missing"),
        ("aggregate: sum", "value: total", r"line 9: 'value' is given twice"),
        ("    every", "\tevery", r"line 8: not valid YAML"),
        ("  spend:", "  spend it:", r"a name is up to 80"),
        ("localhost:9092", "${NOT_SET}", r"line 3: the environment variable NOT_SET is not set"),
        ("alerts}", "alerts}\n    monitors: [spent]", r"did you mean 'spend'"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_config(VALID.replace(old, new))


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "oddwatch.yaml"
    path.write_bytes(b"\xef\xbb\xbf" + VALID.replace("\n", "\r\n").encode())
    assert load_config(path) == parse_config(VALID)
    assert load_config(path).monitors["spend"].every == MINUTE


def test_norway_and_leading_zeros_stay_text():
    assert parse_config(VALID).monitors["spend"].where.root == {"country": ["NO", "007"]}


def test_secrets_come_from_the_environment_and_are_never_printed(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    config = parse_config(VALID + "token: ${SECRET}\n")
    assert config.token.get_secret_value() == "hunter2" and "hunter2" not in repr(config)
    with pytest.raises(InputError) as refusal:
        parse_config(VALID.replace("1m", "${SECRET}"))
    assert "hunter2" not in str(refusal.value)


def test_without_time_the_default_threshold_is_a_share():
    monitors = "monitors: {m: {kind: event, fields: x}}\n"
    assert parse_config(monitors).monitors["m"].threshold == "0.01%"
    assert parse_config(monitors + "time: ts").monitors["m"].threshold is None


def test_aliases_cannot_unfold_without_end():
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="unfolds into more than"):
        parse_config("\n".join(["k0: &k0 [x]", *levels]))
