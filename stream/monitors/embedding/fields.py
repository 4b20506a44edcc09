"""The fields that go with an event's media, judged as an event monitor would judge them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Mask
from detectors.tabular.auto_tabular import AutoTabular
from stream.batch import Batch
from stream.monitors.base import Finding
from stream.monitors.embedding.model import Part
from stream.monitors.event.evidence import Account
from stream.monitors.event.fields import NUMBER, Fields
from stream.monitors.event.leads import strongest
from stream.monitors.event.model import EventModel
from stream.monitors.inductive.foreign import build_model

if TYPE_CHECKING:
    from stream.judge import Judge


class SideFields(Fields):
    def part(self, first_cell: int) -> Part:
        return Part(
            slice(first_cell, None),
            lambda cells: np.isnan(cells).sum(axis=1) < cells.shape[1],
            lambda: EventModel(len(self.names), build_model(AutoTabular, {})),
        )

    def appended(self, events: Batch, rows: Floats, judge: "Judge | None") -> tuple[Batch, Floats]:
        """The events that have no text in a numeric field, with the fields added to their rows."""
        kept, cells = self.encode(events, judge)
        if len(kept) < len(events):
            typed = zip(self.names, self.kinds, strict=True)
            words = [events.column(name).words for name, kind in typed if kind == NUMBER]
            rows = rows[~np.any(words, axis=0)]
        return kept, np.hstack([rows, cells])

    def leads(self, model: EventModel, cells: Floats) -> Sequence[str]:
        return [self.names[at] for at in strongest(model.blame(cells).strengths).tolist()]

    def finding(self, model: EventModel, event: Batch, cells: Floats) -> Finding:
        return Account(event, cells, self, model, model.blame(cells[None]), None).finding(set())

    def resemble(self, model: EventModel, cells: Floats, examples: Floats) -> Mask:
        """Whether each row's strangest field is strange in the same way as an example's."""
        leading = strongest(model.blame(cells).strengths)
        return model.excused(cells, examples)[np.arange(len(cells)), leading]
