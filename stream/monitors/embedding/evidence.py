"""Shows an odd item beside its nearest normal neighbours."""

from collections.abc import Sequence

from stream.batch import Batch
from stream.monitors.base import Finding
from stream.monitors.embedding.items import ItemModel
from stream.monitors.embedding.media import Medium, Text
from stream.monitors.embedding.store import Key
from stream.wording import shorten

_NEIGHBOURS = 3
_SHOWN_LENGTH, _SUMMARY_LENGTH = 300, 160


def item_finding(medium: Medium, model: ItemModel, key: Key, events: Batch, row: int) -> Finding:
    """Other events' items go in ``neighbours`` alone, which sinks leave out unless asked."""
    neighbours = model.neighbours(key, _NEIGHBOURS)
    shown = medium.shown(events, row)
    evidence = {"field": medium.field, "actual": shown}
    subject = shown
    if isinstance(medium, Text):
        template = medium.store.in_use[key].label
        subject = f'"{shorten(" ".join(template.split()), _SUMMARY_LENGTH)}"'
    times, total = model.times_learned(key)
    verdict = f"is unlike the {total:,} normal ones"
    if times:
        verdict = f"is rare, {times} of the {total:,} normal ones"
    distances = {}
    if neighbours:
        distances = {"distance": neighbours[0][1], "usual_distance": model.usual_distances}
    return Finding(
        f"{medium.field} {verdict}: {subject}",
        [{**evidence, **distances}],
        {
            "neighbours": [
                {"item": shorten(label, _SHOWN_LENGTH), "distance": distance}
                for label, distance in neighbours
            ]
        },
    )


def merged(findings: Sequence[Finding]) -> Finding:
    """The neighbours are those of the first finding that has any."""
    return Finding(
        "; ".join(finding.summary for finding in findings),
        [piece for finding in findings for piece in finding.evidence],
        next((finding.details for finding in findings if finding.details), {}),
    )
