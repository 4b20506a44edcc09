"""Which anomalous items belong together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detectors.arrays import Mask
from detectors.state import Stateful
from stream.monitors.embedding.items import ItemModel
from stream.monitors.embedding.store import Key

_ALIKE = 0.8
"""Two items are alike when their distance is under this share of the way to a normal item."""
_REMEMBERED = 128
_STORM, _STORM_EVENTS, _CLEARLY_ODD = 6, 128, 2.0


class Flagged(NamedTuple):
    key: Key
    number: int
    """Its event's place in the stream."""
    surprise: float


def resemble(model: ItemModel, keys: list[Key], examples: list[Key]) -> Mask:
    """Whether each item is like one of the examples."""
    points, others = model.points(keys), model.points(examples)
    squares = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T
    return np.isin(keys, examples) | (squares.min(axis=1) < (_ALIKE * model.gaps(keys)) ** 2)


class Groups(Stateful):
    """The latest flagged items, each with the first item of its group.

    A reboot or a stack trace is many lines, all new and all different. So once `_STORM` clearly
    odd and unlike items have come close together, more of them join the latest group.
    """

    saved = ("members", "_firsts", "_loners")

    def __init__(self) -> None:
        self.members: list[Key] = []
        self._firsts: list[Key] = []
        self._loners: list[tuple[int, Key]] = []  # Each one's number in the stream, and its group.

    def firsts(self, model: ItemModel, flagged: Sequence[Flagged], remember: bool) -> list[Key]:
        """Puts each item, in turn, into the group of the nearest like one or a new group."""
        known, loners = dict(zip(self.members, self._firsts, strict=True)), self._loners
        distinct = list(dict.fromkeys(item.key for item in flagged))
        if all(key in known for key in distinct):
            return [known[item.key] for item in flagged]
        reaches = dict(zip(distinct, _ALIKE * model.gaps(distinct), strict=True))
        places = {key: at for at, key in enumerate({**known, **reaches})}
        points = model.points(list(places))
        firsts = []
        for key, number, surprise in flagged:
            if key not in known:
                others = points[[places[other] for other in known]]
                distances = np.linalg.norm(others - points[places[key]], axis=1)
                if known and distances.min() < reaches[key]:
                    known[key] = list(known.values())[distances.argmin()]
                elif surprise >= _CLEARLY_ODD:
                    in_storm = len(loners) == _STORM and number - loners[0][0] <= _STORM_EVENTS
                    known[key] = loners[-1][1] if in_storm else key
                    loners = [*loners, (number, known[key])][-_STORM:]
                known.setdefault(key, key)
                if len(known) > _REMEMBERED:
                    del known[next(iter(known))]
            firsts.append(known[key])
        if remember:
            self.members, self._firsts, self._loners = list(known), list(known.values()), loners
        return firsts
