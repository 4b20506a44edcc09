"""Judges each event by its text, image, audio or vector, and optionally its fields."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.embedding._encoders.placement import accelerator
from detectors.state import State
from stream.batch import Batch
from stream.errors import InputError
from stream.monitors.base import Finding, Progress
from stream.monitors.choice import detector_class
from stream.monitors.embedding.evidence import item_finding, merged
from stream.monitors.embedding.items import ItemModel
from stream.monitors.embedding.likeness import Flagged, Groups, resemble
from stream.monitors.embedding.media import Medium, Problems, medium_of
from stream.monitors.embedding.model import CombinedModel, Part
from stream.monitors.embedding.settings import EmbeddingSettings
from stream.monitors.inductive.foreign import Model, build_model
from stream.monitors.inductive.monitor import InductiveMonitor
from stream.monitors.inductive.reference import stacked
from stream.settings import DetectorChoice

if TYPE_CHECKING:
    from stream.judge import Judge

_MAX_TRAINING_EVENTS = 16_384


class EmbeddingMonitor(InductiveMonitor):
    """A row holds the key of an item for each medium, then the fields. Stores hold the vectors."""

    slow = True
    saved = (*InductiveMonitor.saved, "_fields", "_empty", "encoder_changed")

    def __init__(self, settings: EmbeddingSettings) -> None:
        super().__init__(
            settings.entity,
            warm_up=settings.warm_up,
            reference_size=settings.reference_size,
            refit_every=settings.refit_every,
            frozen=settings.frozen,
        )
        try:
            self._device = str(accelerator(settings.device) or "cpu")
        except ValueError as error:
            raise InputError(str(error)) from error
        new_detector = _detector_maker(settings, self._device)
        on_gpu = self._device != "cpu"
        self._media = [medium_of(settings, medium, on_gpu) for medium in settings.media_fields()]
        self._groups = [Groups() for _ in self._media]
        self._parts = [
            Part(
                slice(at, at + 1), each.usable, partial(ItemModel, each, new_detector, self._device)
            )
            for at, each in enumerate(self._media)
        ]
        self._fields: Any = None
        if settings.fields:
            from stream.monitors.embedding.fields import SideFields

            self._fields = SideFields(settings.fields, settings.types)
            self._parts.append(self._fields.part(len(self._media)))
        self._scored_fields = settings.scored_fields()
        self._empty = 0
        self.encoder_changed = False

    def process(self, events: Batch, judge: "Judge") -> None:
        if self.encoder_changed:
            self.encoder_changed = False
            summary = "the encoder has changed, so the old vectors were dropped; learning anew"
            judge.notice("encoder changed", summary)
        super().process(events, judge)

    def encode(self, events: Batch, judge: "Judge | None") -> tuple[Batch, Floats]:
        filled = np.any([events.column(name).present for name in self._scored_fields], axis=0)
        if not filled.all():
            self._empty += int(np.count_nonzero(~filled))
            events = events[filled]
        problems: Problems = {}
        rows = np.column_stack([medium.read(events, problems) for medium in self._media])
        if problems:
            bad = np.isin(np.arange(len(events)), list(problems))
            events = judge.reject(events, bad, problems.__getitem__) if judge else events[~bad]
            rows = rows[~bad]
        return self._fields.appended(events, rows, judge) if self._fields else (events, rows)

    def new_model(self) -> CombinedModel:
        return CombinedModel(self._parts)

    def scored(self, rows: Floats, surprise: Floats, first_number: int) -> None:
        self._surprise, self._first_number = surprise, first_number

    def leads(self, events: Batch, rows: Floats, flagged: Ints) -> Sequence[str | None]:
        leads = np.full(len(flagged), None)
        for at, model, led, cells in self._by_leading_part(self.model, rows[flagged]):
            if at == len(self._media):
                leads[led] = self._fields.leads(model, cells)
            else:
                firsts = self._groups[at].firsts(model, self._flagged(cells, flagged[led]), False)
                leads[led] = [f"{self._media[at].field} {int(key):x}" for key in firsts]
        return leads.tolist()

    def judged(self, rows: Floats, flagged: Ints) -> None:
        for at, model, led, cells in self._by_leading_part(self.model, rows[flagged]):
            if at < len(self._media):
                self._groups[at].firsts(model, self._flagged(cells, flagged[led]), remember=True)

    def explain(self, events: Batch, rows: Floats, at: int) -> Finding:
        combined, findings = cast(CombinedModel, self.model), []
        for part in combined.telling(rows[at]):
            model, cells = combined.models[part], rows[at, self._parts[part].cells]
            if part == len(self._media):
                findings.append(self._fields.finding(model, events[at : at + 1], cells))
            else:
                findings.append(item_finding(self._media[part], model, cells[0], events, at))
        return merged(findings)

    def excuse(self, model: Model, rows: Floats, raw: Floats) -> Floats:
        """Scores a row without the part that an operator has accepted; the rest still counts."""
        odd = np.flatnonzero(raw > self.calibrator.score_at(0.1))
        rest = rows[odd]
        for at, own, led, cells in self._by_leading_part(model, rest):
            part = self._parts[at]
            examples = self.accepted[:, part.cells]
            examples = examples[part.present(examples)]
            if not len(examples):
                continue
            if at == len(self._media):
                alike = self._fields.resemble(own, cells, examples)
            else:
                alike = resemble(own, cells[:, 0].tolist(), examples[:, 0].tolist())
            rest[led[alike], part.cells] = np.nan
        lowered = np.nan_to_num(model.score(rest), nan=self.calibrator.score_at(0.5))
        raw[odd] = np.minimum(raw[odd], lowered)
        return raw

    def review(self, rows: Floats, learned: Mask, judge: "Judge | None") -> None:
        if self._fields:
            self.outdated |= self._fields.close_run(rows[:, len(self._media) :], judge)
        if judge is not None:
            kept = stacked(self.kept_rows(), rows)
            for at, (medium, groups) in enumerate(zip(self._media, self._groups, strict=True)):
                in_rows = np.unique(kept[:, at]).tolist()
                medium.store.keep_only({*in_rows, *groups.members})

    def train(self, batches: Iterable[Batch]) -> None:
        """On an even sample, so that a long file takes no longer to encode than a short one."""
        sample, stride, count = [], 1, 0
        for batch in batches:
            sample.append(batch[np.arange(-count % stride, len(batch), stride)])
            count += len(batch)
            while sum(map(len, sample)) > _MAX_TRAINING_EVENTS:
                whole = Batch.concat(sample)
                sample, stride = [whole[np.arange(0, len(whole), 2)]], stride * 2
        super().train(sample)

    def finish(self, judge: "Judge") -> None:
        if self._fields:
            self._fields.close_run(None, judge)

    def progress(self) -> Progress:
        progress, stores = super().progress(), [medium.store for medium in self._media]
        progress.counters.update(
            encoded_items=sum(medium.encoded for medium in self._media),
            empty_events=self._empty,
            evicted_embeddings=sum(store.evicted for store in stores),
        )
        progress.gauges.update(embeddings=sum(map(len, stores)), on_gpu=int(self._device != "cpu"))
        return progress

    def state(self) -> State:
        return {
            **super().state(),
            "encoders": [medium.identity for medium in self._media],
            "media": [medium.state() for medium in self._media],
            "groups": [groups.state() for groups in self._groups],
        }

    def restore(self, state: State) -> None:
        """Keeps nothing of a state that another encoder made."""
        if state["encoders"] != [medium.identity for medium in self._media]:
            self.encoder_changed = True
            return
        holders: list[Medium | Groups] = [*self._media, *self._groups]
        for holder, saved in zip(holders, [*state["media"], *state["groups"]], strict=True):
            holder.restore(saved)
        super().restore(state)

    def _flagged(self, keys: Floats, places: Ints) -> list[Flagged]:
        columns = keys[:, 0], self._first_number + places, self._surprise[places]
        return list(map(Flagged, *(column.tolist() for column in columns)))

    def _by_leading_part(self, model: Any, rows: Floats) -> Iterator[tuple[int, Any, Ints, Floats]]:
        """Each part's number and model, and the places and cells of the rows that it leads."""
        if model is None:
            return
        leading = model.leading(rows)
        for at, own in model.models.items():
            if len(led := np.flatnonzero(leading == at)):
                yield at, own, led, rows[led, self._parts[at].cells]


def _detector_maker(settings: EmbeddingSettings, device: str) -> Callable[[], Model] | None:
    """None for the default detector."""
    choice = settings.detector
    name = choice.name.lower().replace("_", "")
    if name in ("auto", "autotext", "embeddingod"):
        for key in choice.parameters:
            raise InputError(
                f"{choice.name} takes no {key!r} here; name a tabular detector instead"
            )
        if name != "embeddingod":
            return None
        choice = DetectorChoice(name="lunar")
    kind, parameters = detector_class(choice, "tabular", ""), choice.parameters
    if "device" in getattr(kind, "__dataclass_fields__", ()):
        parameters.setdefault("device", device)
    build_model(kind, parameters)  # Refuses a bad detector now, not after the warm-up.
    return partial(build_model, kind, parameters)
