"""What a kind of sink implements."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import model_validator

from stream.settings import Settings

if TYPE_CHECKING:
    from connectors.deployment import Deployment

Alert = dict[str, Any]


class Unavailable(Exception):
    """The receiver may take the alert later. The message holds no secret."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Rejected(Exception):
    """The receiver refuses this very alert, so trying again would block those behind it."""


class Receiver:
    """Used from one thread. It may be given an alert twice."""

    wants: Callable[[Alert], bool]
    """The sink's selection, for a receiver that looks at the deployment itself."""

    def send(self, alert: Alert) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Makes safe all that was sent, before the sink's position is saved."""

    def refresh(self, deployment: "Deployment") -> None:
        """Called about once a second, after the alerts that were waiting."""

    def close(self) -> None:
        """Releases files and connections."""


class Target(Settings):
    """The settings of one kind of sink. A lone string stands for the key named `shorthand`."""

    shorthand: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {cls.shorthand: value} if isinstance(value, str) else value

    def address(self) -> str:
        """What tells this sink from others of its kind. It may be a secret."""
        return str(getattr(self, self.shorthand))

    def open(self) -> Receiver:
        raise NotImplementedError
