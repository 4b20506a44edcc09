"""Scores each event against a model of a reference sample, and keeps that model fresh."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.calibration import Calibrator
from detectors.state import State
from stream.batch import Batch
from stream.errors import InputError
from stream.monitors.base import Finding, Monitor, Progress, Scores, Standing
from stream.monitors.inductive.foreign import Model
from stream.monitors.inductive.reference import NO_ROWS, Held, Reference, evenly, stacked
from stream.monitors.inductive.rhythm import LONG_RUN, SHORTEST_RUN, Rhythm, too_many_high
from stream.monitors.inductive.run import NORMAL, UNLEARNED, Run, widen_floods

if TYPE_CHECKING:
    from stream.judge import Judge

_FEWEST_ROWS = 32
_MAX_ACCEPTED = 256
_MAX_TRAINING_ROWS = 65_536
_PRIVATE_STATE = ("_rhythm", "_held", "_run", "_fitted_on", "_fits", "_recalibrations")


class InductiveMonitor(Monitor):
    """Subclasses write `encode`, `new_model`, `leads` and `explain`, and extend `saved`.

    Events are taken in runs whose length is settled when the run before ends, so nothing that
    scores can change within one. A model is saved as its rows, and refitted on restore.
    """

    resolve_after_items = 500
    saved: ClassVar[tuple[str, ...]] = (
        "reference",
        "calibrator",
        "accepted",
        "outdated",
        *_PRIVATE_STATE,
    )

    def __init__(
        self,
        entity: Sequence[str],
        warm_up: int = 256,
        reference_size: int = 4096,
        refit_every: int = 1_000_000,
        frozen: bool = False,
    ) -> None:
        self.entity = entity
        self.model: Model | None = None
        self.reference = Reference(reference_size)
        self.calibrator = Calibrator()
        self.accepted = NO_ROWS  # Examples of the incidents that operators marked normal.
        self.outdated = False  # Set it to ask for an early refit.
        self.drifting = False  # Set it in `review` while the input has moved.
        self._warm_up = min(warm_up, reference_size)
        self._frozen = frozen
        self._rhythm = Rhythm(self._warm_up, refit_every)
        self._held = Held(reference_size)
        self._run = Run()
        self._fitted_on = NO_ROWS
        self._fits = self._recalibrations = 0

    @property
    def _seen(self) -> int:
        """Events before the current run."""
        return self._rhythm.seen

    @abstractmethod
    def encode(self, events: Batch, judge: "Judge | None") -> tuple[Batch, Floats]:
        """The usable events, and a row for each. There is no judge while training."""

    @abstractmethod
    def new_model(self) -> Model:
        """Unfitted and seeded: see `foreign.build_model`."""

    @abstractmethod
    def leads(self, events: Batch, rows: Floats, flagged: Ints) -> Sequence[str | None]:
        """The leading evidence of `rows[flagged]`."""

    @abstractmethod
    def explain(self, events: Batch, rows: Floats, at: int) -> Finding: ...

    def review(self, rows: Floats, learned: Mask, judge: "Judge | None") -> None:
        """Sees each run as it ends, before any refit. State that `encode` reads changes here."""

    def scored(self, rows: Floats, surprise: Floats, first_number: int) -> None:
        """Sees rows, numbered from `first_number`, just before the judge does."""

    def judged(self, rows: Floats, flagged: Ints) -> None:
        """Sees rows just after the judge, if it flagged any."""

    def absorb(self, rows: Floats) -> None:
        """Sees, and may edit, the rows of an incident that has turned out to be normal."""

    def rows_to_fit(self) -> Floats:
        """Oldest first."""
        return self.reference.rows()

    def refitted(self) -> None:
        """Called when `model` has been replaced by a new fit, but not on restore."""

    def excuse(self, model: Model, rows: Floats, raw: Floats) -> Floats:
        """Lowers the scores of rows that are nearer to an `accepted` one than to normal rows."""
        centre = self._fitted_on.mean(axis=0, dtype=np.float64)
        offsets, examples = rows - centre, self.accepted - centre
        own, theirs = (offsets**2).sum(axis=1)[:, None], (examples**2).sum(axis=1)
        alike = (own + theirs - 2 * offsets @ examples.T < np.minimum(own, theirs) / 2).any(axis=1)
        return np.where(alike, np.minimum(raw, self.calibrator.score_at(0.5)), raw)

    def process(self, events: Batch, judge: "Judge") -> None:
        start = 0
        while start < len(events):
            end = start + self._rhythm.run_length - len(self._run)
            self._judge(*self.encode(events[start:end], judge), judge)
            start = end
            if len(self._run) == self._rhythm.run_length:
                self._end_run(judge)

    def train(self, batches: Iterable[Batch]) -> None:
        """Learns known-good events in place of a warm-up."""
        sample, stride, count = NO_ROWS, 1, 0
        for batch in _regrouped(batches):
            _, rows = self.encode(batch, None)
            self.review(rows, np.ones(len(rows), bool), None)
            sample = stacked(sample, rows[-count % stride :: stride])
            count += len(rows)
            if len(sample) > _MAX_TRAINING_ROWS:
                sample, stride = sample[::2], stride * 2
        if count < _FEWEST_ROWS:
            raise InputError(f"training needs at least {_FEWEST_ROWS} events, and has {count}")
        chosen = np.zeros(len(sample), bool)
        chosen[evenly(np.arange(len(sample)), self.reference.size)] = True
        self.reference.add(sample[chosen])
        self._start_over()
        if not chosen.all():
            self.calibrator.update(self._score(self.model, sample[~chosen]))
        self._rhythm.run_length = SHORTEST_RUN

    def accept(self, serial: int, entities: Sequence[str], judge: "Judge") -> None:
        _, examples, _ = self._held.release(serial, self._seen)
        latest = self._run.withdraw(serial)
        examples = stacked(examples, NO_ROWS if latest is None else evenly(latest, 8))
        if len(examples):
            self.absorb(examples)
        self.accepted = stacked(self.accepted, examples)[-_MAX_ACCEPTED:]

    def refuse(self, serial: int, entities: Sequence[str]) -> None:
        # Its held rows stay, in case the operator changes the verdict. It never settles.
        if len(self._run):
            _, raw, _, serials = self._run.whole()
            raw[serials == serial] = np.nan

    def standing(self, entity: str) -> Standing | None:
        return "warming up" if self.model is None else None

    def kept_rows(self) -> Floats:
        """Every row that the state holds, outside the current run."""
        return stacked(self.reference.rows(), self._fitted_on, self.accepted, self._held.rows())

    def progress(self) -> Progress:
        warming = (len(self.reference) + len(self._run), self._warm_up)
        return Progress(
            learning=None if self.model else warming,
            counters={
                "refits": self._fits,
                "recalibrations": self._recalibrations,
                "evicted_reference_rows": self.reference.evicted,
                "evicted_held_rows": self._held.evicted,
            },
            gauges={"reference_rows": len(self.reference)},
        )

    def restore(self, state: State) -> None:
        super().restore(state)
        self.model = self._fit(self._fitted_on) if len(self._fitted_on) else None

    def _score(self, model: Model | None, rows: Floats) -> Floats:
        if model is None:
            return np.full(len(rows), np.nan)
        raw = np.asarray(model.score(rows), np.float64)
        return self.excuse(model, rows, raw) if len(self.accepted) else raw

    def _fit(self, rows: Floats) -> Model:
        model = self.new_model()
        model.learn(rows)
        return model

    def _judge(self, events: Batch, rows: Floats, judge: "Judge") -> None:
        if not len(events):
            return
        raw = self._score(self.model, rows)
        surprise = self.calibrator.surprise(raw)
        self.scored(rows, surprise, self._seen + len(self._run))
        entity = events.entity(self.entity)
        scores = Scores(
            events.time,
            surprise,
            entity,
            leads=lambda flagged: self.leads(events, rows, flagged),
            explain=lambda at: self.explain(events, rows, at),
            events=events,
        )
        serials = judge.assess(scores)
        if len(flagged := (serials >= 0).nonzero()[0]):
            self.judged(rows, flagged)
        serials = np.where(judge.unlearned(events.time, entity), UNLEARNED, serials)
        self._run.add(rows, raw, surprise, serials)

    def _end_run(self, judge: "Judge") -> None:
        rows, raw, surprise, flagged_in = self._run.whole()
        self._run = Run()
        serials, flooded = widen_floods(flagged_in, surprise)
        learned = (serials == NORMAL) & (not self._frozen or self.model is None)
        self.review(rows, learned, judge)
        self._held.add(serials, flagged_in >= 0, rows, self._seen)
        self._rhythm.seen += len(rows)
        restless = too_many_high(surprise[learned])
        if self.model is None or not self._frozen:
            # Where normal scores come in clusters, so do ordinary false alerts.
            withheld = flooded & (flooded.sum() > 12 * self.calibrator.clustering**2)
            self.calibrator.update(raw[~withheld & (serials != UNLEARNED)])
            self._learn(rows if learned.all() else rows.compress(learned, axis=0), restless, judge)
        self._rhythm.plan(judge.clock, judge.new_normal, restless or bool(flooded.any()), rows)
        if self.model is None:
            self._rhythm.run_length = self._warm_up - len(self.reference)

    def _learn(self, rows: Floats, restless: bool, judge: "Judge") -> None:
        self.reference.add(rows)
        self._rhythm.unfitted += len(rows)
        if self.model is None:
            if len(self.reference) >= self._warm_up:
                self._start_over()
        elif settled := judge.settle():
            self._take_as_normal([incident.serial for incident in settled])
        elif self._rhythm.is_refit_due(self.reference, restless or self.outdated, self.drifting):
            self._refit(self.model)

    def _take_as_normal(self, serials: list[int]) -> None:
        """Gives each incident's rows the share of the reference that they have of the traffic."""
        released = [self._held.release(serial, self._seen) for serial in serials]
        for rows, _, _ in released:
            if len(rows):
                self.absorb(rows)
        most = stacked(*(rows for rows, _, _ in released))
        if sum(share for _, _, share in released) > 0.5 and len(most) >= 2 * _FEWEST_ROWS:
            self.reference.clear()
            self.reference.add(most)
        else:
            size = len(self.reference)
            for rows, _, share in released:
                self.reference.add(evenly(rows, int(size * min(share, 0.5)) + 2))
        self._start_over(interleaved=True)

    def _start_over(self, interleaved: bool = False) -> None:
        """Fits on the whole reference, and calibrates on two half fits that score each other."""
        rows = self.rows_to_fit()
        self._adopt(self._fit(rows), rows)
        # Blocks, because an event's neighbours in time resemble it more than later events will.
        first = np.arange(len(rows)) // (1 if interleaved else max(len(rows) // 8, 1)) % 2 == 0
        raw = np.empty(len(rows))
        for half in (first, ~first):
            raw[half] = self._score(self._fit(rows[~half]), rows[half])
        self.calibrator.reset(raw)
        # Where rows are mostly duplicates, their one score differs by chance from fit to fit.
        own = self._score(self.model, rows)
        if np.median(own) > self.calibrator.score_at(0.15):
            self.calibrator.reset(own)

    def _refit(self, old: Model) -> None:
        """Refits without the latest rows, which then show whether the calibration still holds."""
        if not len(self.calibrator):
            self._start_over()
            return
        rows = self.rows_to_fit()
        left_out = min(len(rows) // 16, 128)
        new = self._fit(rows[:-left_out])
        before, after = (self._score(model, rows[-8 * left_out :]) for model in (old, new))
        calibrator = self.calibrator
        crossed = calibrator.overalerts(after[calibrator.surprise(before) < 3])
        shifted = calibrator.lies_aside(after[-left_out:])
        if crossed or (shifted and not calibrator.lies_aside(before[-left_out:], 0.35)):
            self._recalibrations += 1
            self._start_over()
        else:
            self._adopt(new, rows[:-left_out])

    def _adopt(self, model: Model, rows: Floats) -> None:
        self.model, self._fitted_on = model, rows
        self._rhythm.unfitted, self.outdated = 0, False
        self._fits += 1
        self.refitted()


def _regrouped(batches: Iterable[Batch]) -> Iterator[Batch]:
    """In runs of one length, so that training does not depend on how a file was read."""
    waiting: list[Batch] = []
    count = 0
    for batch in batches:
        waiting.append(batch)
        count += len(batch)
        while count >= LONG_RUN:
            events = Batch.concat(waiting)
            yield events[:LONG_RUN]
            waiting, count = [events[LONG_RUN:]], count - LONG_RUN
    if count:
        yield Batch.concat(waiting)
