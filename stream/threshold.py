"""A threshold as operators write it: a budget, a share or a surprise."""

import math
from dataclasses import dataclass

from stream.errors import InputError
from stream.units import SECOND, parse_duration

LOWEST_FOR_A_BUDGET = 1.0
"""However slow the traffic, a budget flags at most one normal item in ten."""
_HIGHEST = 1e6


@dataclass(frozen=True)
class Threshold:
    """Exactly one of `surprise` and `alerts_per_second` is set.

    >>> Threshold.parse("0.01%").surprise, Threshold.parse("2/minute").alerts_per_second * 60
    (4.0, 2.0)
    """

    text: str
    surprise: float | None = None
    alerts_per_second: float | None = None

    @classmethod
    def parse(cls, value: str | float) -> "Threshold":
        text = str(value).strip()
        count, slash, period = text.lower().replace(" per ", "/").partition("/")
        try:
            number = float(count.removesuffix("%"))
            if 0 < number < math.inf:
                if slash and "%" not in count:
                    return cls(text, alerts_per_second=number * SECOND / parse_duration(period))
                if not slash and count.endswith("%") and number < 100:
                    return cls(text, surprise=-math.log10(number / 100))
                if "%" not in count and LOWEST_FOR_A_BUDGET <= number <= _HIGHEST:
                    return cls(text, surprise=number)
        except (ValueError, ZeroDivisionError):
            pass
        raise InputError(
            f"{text!r} is not a threshold; write a budget (1/hour), a share (0.01%) "
            "or a surprise from 1 to a million (6)"
        )
