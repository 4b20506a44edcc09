from connectors.kafka.horizon import Horizon, Mark
from stream import snapshot
from stream.units import NEVER


def told(*marks, horizon=None):
    """Each mark is a partition, its front and its quiet. The state is saved between any two."""
    horizon = horizon or Horizon(idle_after=5, longest_replay_tick=10)
    for partition, front, quiet, *is_replay in marks:
        horizon.note([Mark("t", partition, front, quiet, bool(is_replay))], {"t": 2})
        horizon.restore(snapshot.decode(snapshot.encode(horizon.state())))
    return horizon


def test_the_slowest_partition_sets_it():
    assert told((0, 100, 0)).value == -NEVER
    assert told((0, 100, 0), (1, 40, 0)).value == 40


def test_an_empty_partition_follows_at_a_distance():
    horizon = told((0, 100, 0), (1, -NEVER, 1), (0, 200, 0), (1, -NEVER, 3))
    assert horizon.value == -NEVER
    assert told((1, -NEVER, 6), horizon=horizon).value == 100
    assert told((1, -NEVER, 8), horizon=horizon).value == 200


def test_a_burst_waits_for_the_partitions_that_it_has_yet_to_reach():
    long_idle = [(partition, -NEVER, quiet) for quiet in (1, 50, 99) for partition in (0, 1)]
    assert told(*long_idle, (0, 9000, 0), (1, -NEVER, 100), (1, 30, 0)).value == 30


def test_a_partition_that_nobody_reads_holds_time():
    assert told((1, 50, 900), *[(0, 100, quiet) for quiet in range(60)]).value == 50


def test_quiet_everywhere_is_a_tick_but_not_after_old_data():
    quiet = [(partition, 100, quiet) for quiet in range(61) for partition in (0, 1)]
    assert told(*quiet).value in (154, 155)
    assert told(*[(*mark, True) for mark in quiet]).value == 110
