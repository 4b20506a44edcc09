"""A line of progress on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def showing_progress() -> Iterator[Callable[[int, float | None], None]]:
    """Yields a function to call with the events scored and the share done, if that is known."""
    if not sys.stderr.isatty():
        yield lambda events, share: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn

    columns = (SpinnerColumn(), *Progress.get_default_columns())
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        task = progress.add_task("starting", total=None)
        yield lambda events, share: progress.update(
            task, description=f"{events:,} events", completed=share, total=share and 1
        )
