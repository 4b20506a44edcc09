"""Says what was strange about one event."""

import math
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.tabular._auto.blame import Blame
from stream.alerts import MAX_VALUE_LENGTH
from stream.batch import Batch
from stream.monitors.base import Finding
from stream.monitors.event.fields import CATEGORY, Fields
from stream.monitors.event.model import ENTITY, EventModel
from stream.monitors.event.profiles import Profiles
from stream.monitors.event.rarities import FEW_VALUES
from stream.wording import format_number, plain_number, shorten

_MAX_EVIDENCE, _MAX_IN_SUMMARY, _MAX_USUAL = 5, 3, 5
_WORTH_NAMING = 2.5

Told = tuple[str, dict[str, Any]]


class Account:
    """Of the only event in `event`. A field in `personal` is strange just for its entity."""

    def __init__(
        self,
        event: Batch,
        row: Floats,
        fields: Fields,
        model: EventModel,
        blame: Blame,
        profiles: Profiles | None,
    ) -> None:
        self._event, self._row, self._fields = event, row, fields
        self._space, self._blame, self._profiles = model.auto.space, blame, profiles

    def finding(self, personal: set[int]) -> Finding:
        sizes = np.abs(self._blame.strengths[0])
        order = np.argsort(-sizes.round(4), kind="stable")[:_MAX_EVIDENCE].tolist()
        clear = [at for at in order if sizes[at] >= max(_WORTH_NAMING, min(sizes.max() / 2, 4))]
        named = clear or order[:_MAX_IN_SUMMARY]
        told = [self._tell(at, at in personal) for at in named]
        # Two fields that disagree would each tell the same story.
        partners = self._blame.partners[0]
        sentences = [
            sentence
            for rank, (at, (sentence, _)) in enumerate(zip(named, told, strict=True))
            if at in personal or partners[at] not in named[:rank]
        ]
        summary = "; ".join(sentences[:_MAX_IN_SUMMARY])
        return Finding(
            summary if clear or len(sentences) == 1 else f"an unusual combination: {summary}",
            [evidence for _, evidence in told],
        )

    def _tell(self, at: int, personal: bool) -> Told:
        name, partner = self._fields.names[at], int(self._blame.partners[0, at])
        evidence = {"field": name, "actual": self._actual(at)}
        if evidence["actual"] is None:
            return f"{name} is missing", evidence
        context = ""
        if personal:
            context, evidence["for_entity"] = " for this entity", True
        elif partner >= 0:
            other = self._fields.names[partner]
            context, evidence["given"] = f" when {other} is {self._shown(partner)}", other
        if self._fields.kinds[at] == CATEGORY:
            return self._tell_category(at, context, evidence)
        if at not in self._space.numbers.fields:
            return f"{name} is {self._shown(at)}", evidence
        if personal and self._profiles is not None:
            ends = self._profiles.usual(self._row[ENTITY], at)
        else:
            ends = self._blame.expected(0, at)
        ends = _rounded(*ends)
        value, low, high = _told_apart(self._row[at], *ends)
        usual = low if low == high else f"{low} to {high}"
        evidence["expected"] = [plain_number(end) for end in ends]
        return f"{name} is {value}, usually {usual}{context}", evidence

    def _tell_category(self, at: int, context: str, evidence: dict[str, Any]) -> Told:
        subject, categories = f"{evidence['field']} {self._shown(at)}", self._space.categories
        if "for_entity" in evidence:
            return f"{subject} not seen before{context}", evidence
        if categories is None or at not in categories.fields:
            return subject, evidence
        own = int(np.searchsorted(categories.fields, at))
        slots = categories.slots(self._row[None])[:, 0]
        if context:
            partner = int(np.searchsorted(categories.fields, self._blame.partners[0, at]))
            usual = categories.usual_beside(own, partner, slots[partner])
        else:
            usual = categories.usual(own)
        spelled = (self._fields.spelling(at, word) for word in usual[:_MAX_USUAL].tolist())
        evidence["expected"] = [text for text in spelled if text is not None]
        if context:
            return f"{subject} is rare{context}", evidence
        share = categories.share(own, slots[own])
        if not share:
            # The model keeps every value only of a field that has few.
            is_certain = 0 < len(usual) <= FEW_VALUES
            return f"{subject} not seen {'before' if is_certain else 'lately'}", evidence
        return f"{subject} is in {format_number(100 * share)}% of events", evidence

    def _actual(self, at: int) -> Any:
        if self._fields.kinds[at] != CATEGORY or np.isnan(self._row[at]):
            return plain_number(self._row[at])
        text = self._event.column(self._fields.names[at]).string(0)
        return text and shorten(text, MAX_VALUE_LENGTH)

    def _shown(self, at: int) -> str:
        actual = self._actual(at)
        if actual is None:
            return "missing"
        return shorten(actual) if isinstance(actual, str) else format_number(actual)


def _rounded(low: float, high: float) -> tuple[float, float]:
    """To about a thousandth of the range."""
    if not 0 < high - low < math.inf:
        return low, high
    digits = 3 - math.floor(math.log10(high - low))
    return round(low, digits), round(high, digits)


def _told_apart(*values: float) -> list[str]:
    """With as many digits as it takes for the first to look different from the others."""
    shown = [format_number(value) for value in values]
    for digits in range(4, 13):
        if shown[1:].count(shown[0]) == values[1:].count(values[0]):
            break
        shown = [f"{value:,.{digits}g}" for value in values]
    return shown
