"""State as plain data: arrays and JSON-like values, never pickle."""

from typing import Any, ClassVar

State = dict[str, Any]


class Stateful:
    """Saves and restores the attributes named in `saved`.

    An attribute that is itself `Stateful` is restored in place, so it must exist after
    `__init__`. Tuples come back as lists. A state shares arrays with its owner: encode it before
    the owner changes again.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def state(self) -> State:
        values = {name: getattr(self, name) for name in self.saved}
        return {
            name: value.state() if isinstance(value, Stateful) else value
            for name, value in values.items()
        }

    def restore(self, state: State) -> None:
        for name in self.saved:
            current = getattr(self, name, None)
            if isinstance(current, Stateful):
                current.restore(state[name])
            else:
                setattr(self, name, state[name])
