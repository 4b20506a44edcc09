"""Judges each event by its numeric and categorical fields."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.tabular._auto.blame import Blame, deviations
from detectors.tabular.auto_tabular import AutoTabular
from stream.batch import Batch
from stream.monitors.base import Finding, Progress
from stream.monitors.choice import detector_class
from stream.monitors.event.evidence import Account
from stream.monitors.event.fields import CATEGORY, Fields, words_of
from stream.monitors.event.leads import Leads, strongest
from stream.monitors.event.model import ENTITY, ENTITY_NATS, EventModel
from stream.monitors.event.profiles import Profiles
from stream.monitors.event.rarities import Rarities
from stream.monitors.event.settings import EventSettings
from stream.monitors.inductive.drift import Drift
from stream.monitors.inductive.foreign import Model, build_model, is_online
from stream.monitors.inductive.monitor import InductiveMonitor
from stream.monitors.inductive.reference import stacked

if TYPE_CHECKING:
    from stream.judge import Judge

_GROUPED_FROM = 3.0
"""The surprise from which an event's lead takes those before it into account."""
_PROFILED_ENTITIES, _PROFILED_CELLS = 100_000, 1_500_000
_QUICK_FIELDS = 100
_PARTS = ("_fields", "_leads", "_rarities", "_drift", "_profiles")


class EventMonitor(InductiveMonitor):
    saved = (*InductiveMonitor.saved, *_PARTS)
    model: EventModel | None

    def __init__(self, settings: EventSettings) -> None:
        super().__init__(
            settings.entity,
            reference_size=settings.reference_size,
            refit_every=settings.refit_every,
            frozen=settings.frozen,
        )
        self._class = detector_class(settings.detector, "tabular", "AutoTabular")
        self._parameters = settings.detector.parameters
        if self._class is AutoTabular:
            self._parameters.setdefault("ordered", True)
        self._width = width = len(settings.fields)
        self.new_model()  # Refuses a bad detector now, not after the warm-up.
        self.slow = self._class is not AutoTabular or width > _QUICK_FIELDS
        self._fields = Fields(settings.fields, settings.types)
        self._leads, self._rarities = Leads(width), Rarities()
        self._drift = Drift(settings.fields, settings.drift or "off")
        limit = settings.max_entities
        limit = min(_PROFILED_ENTITIES, _PROFILED_CELLS // width) if limit is None else limit
        has_profiles = settings.entity and limit and self._class is AutoTabular
        self._profiles = Profiles(width, limit) if has_profiles else None
        self._grouped: dict[int, int] = {}

    def encode(self, events: Batch, judge: "Judge | None") -> tuple[Batch, Floats]:
        events, rows = self._fields.encode(events, judge, 0 if self._profiles is None else 2)
        if self._profiles is not None and (entity := events.entity(self.entity)) is not None:
            rows[:, ENTITY] = words_of(entity)
            rows[:, ENTITY_NATS] = np.ascontiguousarray(self._personal(rows).T).max(axis=0)
        return events, rows

    def new_model(self) -> EventModel:
        detector = build_model(self._class, self._parameters)
        return EventModel(self._width, detector, in_unit_range=is_online(self._class))

    def scored(self, rows: Floats, surprise: Floats, first_number: int) -> None:
        (odd,) = (surprise >= _GROUPED_FROM).nonzero()
        self._grouped = {}
        if len(odd):
            fields = self._leads.follow(self._blame(rows[odd])[0].strengths, first_number + odd)
            self._grouped = dict(zip(odd.tolist(), fields.tolist(), strict=True))

    def leads(self, events: Batch, rows: Floats, flagged: Ints) -> Sequence[str | None]:
        fields = dict(self._grouped)
        if others := [row for row in flagged.tolist() if row not in fields]:
            own = strongest(self._blame(rows[others])[0].strengths)
            fields.update(zip(others, own.tolist(), strict=True))
        return [self._fields.names[fields[row]] for row in flagged.tolist()]

    def explain(self, events: Batch, rows: Floats, at: int) -> Finding:
        blame, personal = self._blame(rows[at : at + 1])
        model = cast(EventModel, self.model)
        account = Account(events[at : at + 1], rows[at], self._fields, model, blame, self._profiles)
        return account.finding(set(np.flatnonzero(personal).tolist()))

    def review(self, rows: Floats, learned: Mask, judge: "Judge | None") -> None:
        self.outdated |= self._fields.close_run(rows, judge)
        if self._profiles is not None and learned.any():
            kept = rows if learned.all() else rows.compress(learned, axis=0)
            self._profiles.learn(kept[:, : self._width], kept[:, ENTITY], self._categorical())
        if judge is not None:
            self.outdated |= self._rarities.watch(rows, learned, self._seen)
            self.drifting = self._drift.watch(rows[:, : self._width], judge)

    def absorb(self, rows: Floats) -> None:
        if self._profiles is not None:
            # Often enough to outweigh an entity's past.
            taught = np.tile(rows, (max(32 // len(rows), 1), 1))
            cells, entities = taught[:, : self._width], taught[:, ENTITY]
            self._profiles.learn(cells, entities, self._categorical(), pooled=False)
            rows[:, ENTITY_NATS] = 0

    def rows_to_fit(self) -> Floats:
        rows = self.reference.rows()
        return stacked(self._rarities.missing_from(rows), rows)

    def refitted(self) -> None:
        numbers = cast(EventModel, self.model).auto.space.numbers
        constant = np.zeros(self._width, bool)
        constant[numbers.fields] = numbers.low == numbers.high
        self._rarities.learn(self._fitted_on, self._categorical(), constant)
        self._drift.learn(self._fitted_on[:, : self._width])

    def excuse(self, model: Model, rows: Floats, raw: Floats) -> Floats:
        """Scores a row without the cells that an operator has accepted; the rest still counts."""
        odd = np.flatnonzero(raw > self.calibrator.score_at(0.1))
        if len(odd):
            excused = cast(EventModel, model).excused(rows[odd], self.accepted)
            odd, excused = odd[excused.any(axis=1)], excused[excused.any(axis=1)]
        if len(odd):
            rest = np.where(excused, np.nan, rows[odd])
            rest[:, self._width :] = 0
            raw[odd] = np.minimum(raw[odd], model.score(rest))
        return raw

    def finish(self, judge: "Judge") -> None:
        self._fields.close_run(None, judge)

    def progress(self) -> Progress:
        progress, drifted = super().progress(), self._drift.drifted()
        progress.gauges.update(drift=self._drift.distance, drifted_fields=len(drifted))
        if drifted:
            progress.notes.append(f"drifting: {', '.join(drifted[:10])}")
        if self._profiles is not None:
            progress.gauges["entities"] = len(self._profiles)
            progress.counters["evicted_entities"] = self._profiles.evicted
        return progress

    def _categorical(self) -> Mask:
        return np.array([kind == CATEGORY for kind in self._fields.kinds])

    def _personal(self, rows: Floats) -> Floats:
        profiles = cast(Profiles, self._profiles)
        return profiles.surprisals(rows[:, : self._width], rows[:, ENTITY])

    def _blame(self, rows: Floats) -> tuple[Blame, Mask]:
        """Also which cells are strange only for their entity."""
        model = cast(EventModel, self.model)
        blame = model.blame(rows)
        personal = np.zeros(blame.strengths.shape, bool)
        if self._profiles is not None:
            own, sizes = deviations(self._personal(rows)), np.abs(blame.strengths)
            personal = (own > sizes + 1) & (sizes < 4) & (model.entity_nats(rows) > 3)[:, None]
            blame.strengths[personal] = own[personal]
        return blame, personal
