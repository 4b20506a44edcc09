"""Payments among 200 accounts, a minute at a time, with extra ones planted."""

import numpy as np

from stream.batch import Batch

KEYS = {"kind": "graph", "from": "payer", "to": "payee", "window": "1m", "threshold": 5}
RING = [f"u{number}" for number in range(100, 112)]


def clique(members=RING):
    return [(one, other) for one in members for other in members if one != other]


def stream(minutes, planted=(), each=150, seed=0, accounts=200):
    """`planted` maps a minute to (payer, payee) or (payer, payee, {other fields})."""
    chance, rows = np.random.default_rng(seed), []
    for minute in range(minutes) if isinstance(minutes, int) else minutes:
        usual = chance.integers(accounts, size=(each, 2)).tolist()
        edges = [(f"u{one}", f"u{other}") for one, other in usual] + dict(planted).get(minute, [])
        times, amounts = 60 * (minute + chance.random(len(edges))), chance.lognormal(3, 0.4, 9999)
        for (payer, payee, *more), time, amount in zip(edges, times, amounts, strict=False):
            row = {"payer": payer, "payee": payee, "amount": float(amount), "country": "NL"}
            rows.append((time, row | {"device": f"of-{payer}"} | (more[0] if more else {})))
    rows.sort(key=lambda row: row[0])
    columns = {name: [row[name] for _, row in rows] for name in rows[0][1]}
    return Batch.of(columns, [time for time, _ in rows])
