"""Several monitors over one stream, in one process."""

from collections.abc import Callable, Mapping

from detectors.state import State
from stream.alerts import next_alert
from stream.batch import Batch
from stream.commands import Command
from stream.errors import InputError, suggestion
from stream.incidents import Incidents
from stream.lane import Lane
from stream.output import Output
from stream.selection import Selection
from stream.settings import MonitorSettings

CHANGED = "monitor changed"
REMOVED = "monitor removed"


class Engine:
    def __init__(self, monitors: Mapping[str, MonitorSettings]) -> None:
        self.lanes = {name: Lane(name, settings) for name, settings in monitors.items()}
        self.selections = {name: Selection(settings) for name, settings in monitors.items()}

    def process(self, events: Batch, batch_size: int | None = None) -> Output:
        """Lane by lane, so that not even the order of the output depends on `batch_size`."""
        output, step = Output(), batch_size or max(len(events), 1)
        for name, lane in self.lanes.items():
            selected = self.selections[name](events)
            for start in range(0, len(selected), step):
                output.extend(lane.process(selected[start : start + step]))
        return output

    def tick(self, idle: int) -> Output:
        return self._each(lambda lane: lane.tick(idle))

    def finish(self) -> Output:
        return self._each(Lane.finish)

    def apply(self, command: Command) -> Output:
        name = command.monitor
        if name not in self.lanes:
            raise InputError(f"there is no monitor named {name!r}{suggestion(name, self.lanes)}")
        return self.lanes[name].apply(command)

    def state(self) -> State:
        return {
            name: {"fingerprint": lane.settings.fingerprint(), "lane": lane.state()}
            for name, lane in self.lanes.items()
        }

    def restore(self, state: State) -> Output:
        """A changed monitor starts afresh but for its controls; its old incidents resolve."""
        output = Output()
        for name, saved in state.items():
            lane = self.lanes.get(name)
            if lane and saved["fingerprint"] == lane.settings.fingerprint():
                lane.restore(saved["lane"])
                continue
            judge = saved["lane"]["judge"]
            if lane:
                lane.judge.controls.restore(judge["controls"])
            output.extend(abandon(judge["incidents"], CHANGED if lane else REMOVED))
        return output

    def _each(self, step: Callable[[Lane], Output]) -> Output:
        output = Output()
        for lane in self.lanes.values():
            output.extend(step(lane))
        return output


def abandon(open_state: State, reason: str) -> Output:
    """Resolves the incidents of a lane that will not run again, from `Incidents.open_state`."""
    incidents = Incidents()
    incidents.restore_open(open_state)
    announced = (incident for incident in incidents.open.values() if incident.alerts_sent)
    return Output(alerts=[next_alert(each, each.last_time, reason) for each in announced])
