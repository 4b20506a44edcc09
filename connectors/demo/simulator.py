"""Seeded payments, a second at a time. Nothing marks the planted ones: detectors must find them."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

HISTORY_SECONDS = 240
"""Simulated past, so that the monitors start out warm."""
PAYMENTS_PER_SECOND = 60
_USERS = 3_000
_MERCHANTS = ["bakery", "bookshop", "cinema", "fuel", "grocer", "gym", "pharmacy", "taxi"]
_COUNTRIES = {"GB": 0.45, "DE": 0.2, "FR": 0.15, "ES": 0.1, "NL": 0.1}
_SYSTEMS = {"android": 0.5, "ios": 0.4, "web": 0.1}
_PURPOSES = ["lunch", "dinner", "coffee", "groceries", "rent", "tickets", "the taxi", "the gift"]
_MEMOS = ["thanks for {}", "my share of {}", "{} last week", "for {}", "paying you back for {}"]
_SCAMS = [
    "URGENT: account locked, send the code now to unlock it",
    "Congratulations!!! Pay the customs fee to claim your prize",
    "guaranteed 300% crypto returns, wire today, tell nobody",
    "Tax office final notice: settle in vouchers or face arrest",
]
_FAR_COUNTRIES = ["KP", "AQ", "TV", "NR", "PN", "BV"]
_FIRST_ROUND = -15
_ROUND_SECONDS = 60

Payment = dict[str, Any]


def payments(start: float, seed: int = 0) -> Iterator[tuple[int, list[Payment]]]:
    """Each second, counted from `start` (epoch seconds), with its payments in time order."""
    rng, serial = np.random.default_rng(seed), itertools.count()
    for second in itertools.count(-HISTORY_SECONDS):
        made = [_ordinary(rng) for _ in range(rng.poisson(PAYMENTS_PER_SECOND))]
        made += _planted(rng, second)
        moments = np.sort(rng.random(len(made)))
        yield (
            second,
            [
                {
                    "ts": round(start + second + float(moment), 3),
                    "payment_id": f"p{next(serial):07}",
                    **made[index],
                }
                for moment, index in zip(moments, rng.permutation(len(made)), strict=True)
            ],
        )


def _pick(rng: np.random.Generator, shares: dict[str, float]) -> str:
    draw = rng.random()
    return next((name for name, share in shares.items() if (draw := draw - share) < 0), min(shares))


def _user(rng: np.random.Generator) -> str:
    return f"u{rng.integers(_USERS):04}"


def _ordinary(rng: np.random.Generator) -> Payment:
    merchant = _MERCHANTS[rng.integers(len(_MERCHANTS))] if rng.random() < 0.7 else None
    memo = _MEMOS[rng.integers(len(_MEMOS))].format(_PURPOSES[rng.integers(len(_PURPOSES))])
    return {
        "payer": _user(rng),
        "payee": merchant or _user(rng),
        "merchant": merchant,
        "amount": round(float(rng.lognormal(3.3, 0.6)), 2),
        "country": _pick(rng, _COUNTRIES),
        "device": {"os": _pick(rng, _SYSTEMS)},
        "memo": memo,
    }


def _planted(rng: np.random.Generator, second: int) -> list[Payment]:
    """A round of four incidents just before the start, then one incident every 15 seconds."""
    if second < _FIRST_ROUND:
        return []
    if second < 0:
        round_number, moment, spacing = 0, second - _FIRST_ROUND, 2
    else:
        round_number, moment = divmod(second + _ROUND_SECONDS - 10, _ROUND_SECONDS)
        round_number, spacing = round_number + 1, _ROUND_SECONDS // 4
        if second < 10:
            return []
    kind, step = divmod(moment, spacing)
    changes: list[Payment] = []
    if (kind, step) == (0, 0):
        country = _FAR_COUNTRIES[round_number % len(_FAR_COUNTRIES)]
        changes = [{"amount": round(float(rng.uniform(9_000, 20_000)), 2), "country": country}]
    elif (kind, step) == (1, 0):
        ring = [_user(rng) for _ in range(9)]
        pairs = itertools.permutations(ring, 2)
        changes = [{"payer": payer, "payee": payee, "merchant": None} for payer, payee in pairs]
    elif kind == 2 and step < 2:
        merchant = _MERCHANTS[round_number % len(_MERCHANTS)]
        changes = [{"payee": merchant, "merchant": merchant}] * 45
    elif (kind, step) == (3, 0):
        changes = [{"memo": _SCAMS[round_number % len(_SCAMS)], "payer": _user(rng)}] * 3
    return [{**_ordinary(rng), **change} for change in changes]
