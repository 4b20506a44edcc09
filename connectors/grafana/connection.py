"""Opens Grafana's API, and sorts its failures as the other HTTP sinks do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from connectors.sinks.base import Unavailable
from connectors.sinks.http import TIMEOUT_SECONDS, failure
from stream.errors import InputError


def connect(url: str, token: str | None) -> Any:
    """Signs in with a service account's token, or else with the user and password in the URL."""
    try:
        from grafana_client import GrafanaApi
    except ImportError:
        raise InputError("Grafana needs an extra: pip install 'oddwatch[grafana]'") from None
    parts = urlsplit(url)
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    # `from_url` would join a sub-path to "api" without a slash, and leave a password escaped.
    return GrafanaApi(
        token or login,
        protocol=parts.scheme,
        host=parts.netloc.rpartition("@")[2],
        url_path_prefix=f"{parts.path.strip('/')}/".lstrip("/"),
        timeout=TIMEOUT_SECONDS,
    )


@contextmanager
def classified() -> Iterator[None]:
    from grafana_client.client import GrafanaException

    try:
        yield
    except GrafanaException as error:
        raise (
            failure(error.status_code) if error.status_code else Unavailable("no answer")
        ) from None
    except (OSError, ValueError) as error:
        raise Unavailable(type(error).__name__) from None
