"""How rare a text's characters, and its runs of six, are among reference texts."""

from collections.abc import Sequence

import numpy as np

from detectors.arrays import Floats, Ints, kernel

MAX_CHARACTERS = 2_000
"""Only the start of a longer text is read."""
_RUN_MASK = np.uint64(2**48 - 1)
_BYTES = 256


class Rarity:
    """Counts the texts that hold each byte and each hashed run of six bytes.

    >>> rarity = Rarity(["the cat sat", "the cat ran", "the dog sat"], np.ones(3))
    >>> usual, odd = rarity.measure(["the dog ran", "WIN £££ NOW"]).tolist()
    >>> odd[0] > usual[0] and odd[1] > usual[1]
    True
    """

    def __init__(self, texts: Sequence[str], counts: Floats) -> None:
        offsets, data = _joined(texts)
        self._bits = int(np.clip(np.log2(len(data) + 1) + 2, 16, 23))
        self._holders = np.zeros(_BYTES + 2**self._bits, np.float32)
        starts, slots = _distinct_slots(offsets, data, self._bits)
        np.add.at(self._holders, slots, np.repeat(counts.astype(np.float32), np.diff(starts)))
        is_byte = slots < _BYTES
        self._usual_cost = float(_cost(self._holders[slots[is_byte]]).sum() / max(is_byte.sum(), 1))

    def measure(self, texts: Sequence[str], own: Floats | None = None) -> Floats:
        """Two columns: the excess cost of a text's bytes, and how new its runs are, from 0 to 1.

        `own` is how many of the counted copies of each text to leave out.
        """
        starts, slots = _distinct_slots(*_joined(texts), self._bits)
        left_out = np.zeros(len(texts)) if own is None else own.astype(np.float64)
        return _measure(starts, slots, self._holders, left_out, self._usual_cost)


def _joined(texts: Sequence[str]) -> tuple[Ints, Ints]:
    encoded = [text[:MAX_CHARACTERS].encode() for text in texts]
    return np.cumsum([0, *map(len, encoded)]), np.frombuffer(b"".join(encoded), np.uint8)


def _cost(holders: Floats) -> Floats:
    return -np.log(holders.astype(np.float64) + 0.5)


@kernel
def _distinct_slots(offsets: Ints, data: Ints, bits: int) -> tuple[Ints, Ints]:
    """Text i holds ``slots[starts[i]:starts[i + 1]]``. Bytes come below the runs' hashes."""
    starts, slots = np.zeros(len(offsets), np.int64), np.empty(2 * len(data), np.int32)
    is_held = np.zeros(_BYTES + 2**bits, np.bool_)
    size = 0
    for text in range(len(offsets) - 1):
        run = np.uint64(0)
        for at in range(offsets[text], offsets[text + 1]):
            run = (run << np.uint64(8) | np.uint64(data[at])) & _RUN_MASK
            hashed = run * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits)
            for slot in (np.int64(data[at]), _BYTES + np.int64(hashed)):
                if not is_held[slot]:
                    is_held[slot] = True
                    slots[size] = slot
                    size += 1
        starts[text + 1] = size
        for held in range(starts[text], size):
            is_held[slots[held]] = False
    return starts, slots[:size]


@kernel
def _measure(starts: Ints, slots: Ints, holders: Floats, own: Floats, usual_cost: float) -> Floats:
    measures = np.empty((len(own), 2))
    for text in range(len(own)):
        cost, bytes_held, novelty, runs_held = 0.0, 0, 0.0, 0
        for at in range(starts[text], starts[text + 1]):
            others = holders[slots[at]] - own[text]
            if slots[at] < _BYTES:
                cost -= np.log(others + 0.5) + usual_cost
                bytes_held += 1
            else:
                novelty += 1 / (others + 1)
                runs_held += 1
        # By the root, so that a short text needs as much evidence as a long one.
        measures[text, 0] = cost / np.sqrt(max(bytes_held, 1))
        measures[text, 1] = novelty / max(runs_held, 1)
    return measures
