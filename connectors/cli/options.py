"""Options that `scan` and `init` share."""

from typing import Annotated

from typer import Option

Time = Annotated[str | None, Option(metavar="FIELD", help="The field that dates events.")]
TimeFormat = Annotated[
    str | None, Option(metavar="PATTERN", help="How it is written, as in '%d/%m/%Y %H:%M'.")
]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark of a CSV file.")]
Since = Annotated[str | None, Option(metavar="TIME", help="Where to start in a topic.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Where to stop in a topic.")]
