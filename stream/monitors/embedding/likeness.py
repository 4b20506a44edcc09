"""Which anomalous items are near-identical."""

import numpy as np

from detectors.arrays import Mask
from detectors.state import Stateful
from stream.monitors.embedding.items import ItemModel
from stream.monitors.embedding.store import Key

_ALIKE = 0.8
"""Two items are alike when their distance is under this share of the way to a normal item."""
_REMEMBERED = 128


def resemble(model: ItemModel, keys: list[Key], examples: list[Key]) -> Mask:
    """Whether each item is like one of the examples."""
    points, others = model.points(keys), model.points(examples)
    squares = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T
    return np.isin(keys, examples) | (squares.min(axis=1) < (_ALIKE * model.gaps(keys)) ** 2)


class Groups(Stateful):
    """The latest flagged items, each with the first item of its group."""

    saved = ("members", "_firsts")

    def __init__(self) -> None:
        self.members: list[Key] = []
        self._firsts: list[Key] = []

    def firsts(self, model: ItemModel, keys: list[Key], remember: bool) -> list[Key]:
        """Puts each item, in turn, into the group of the nearest like one or a new group."""
        known = dict(zip(self.members, self._firsts, strict=True))
        if all(key in known for key in keys):
            return [known[key] for key in keys]
        distinct = list(dict.fromkeys(keys))
        reaches = dict(zip(distinct, _ALIKE * model.gaps(distinct), strict=True))
        places = {key: at for at, key in enumerate({**known, **reaches})}
        points = model.points(list(places))
        firsts = []
        for key in keys:
            if key not in known:
                others = points[[places[other] for other in known]]
                distances = np.linalg.norm(others - points[places[key]], axis=1)
                is_alike = len(known) and distances.min() < reaches[key]
                known[key] = list(known.values())[distances.argmin()] if is_alike else key
                if len(known) > _REMEMBERED:
                    del known[next(iter(known))]
            firsts.append(known[key])
        if remember:
            self.members, self._firsts = list(known), list(known.values())
        return firsts
