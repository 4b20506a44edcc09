"""What the sinks that speak HTTP share: their address, and which failures deserve a retry."""

import logging
import re
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from connectors.sinks.base import Receiver, Rejected, Target, Unavailable

TIMEOUT_SECONDS = 10
_FAULTS_OF_THE_ALERT = frozenset({400, 413, 422})


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = url.isprintable() and " " not in url
        return (
            is_plain
            and parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
        )
    except ValueError:
        return False


def _checked_url(url: SecretStr) -> SecretStr:
    if not is_web_address(url.get_secret_value()):
        raise ValueError("write a URL that starts with http:// or https://")
    return url


def _checked_header(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value.get_secret_value()):
        raise ValueError("a header's value is one line of ASCII, with no space at either end")
    return value


HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[SecretStr, AfterValidator(_checked_header)]


class HttpTarget(Target):
    shorthand: ClassVar[str] = "url"

    url: Annotated[SecretStr, AfterValidator(_checked_url)]
    """A secret, because the path of a chat webhook is its password."""

    def address(self) -> str:
        return self.url.get_secret_value()


def failure(status: int, retry_after: str = "") -> Exception:
    """Only a verdict on the alert itself is final: a 401 or a 404 can be put right."""
    if status in _FAULTS_OF_THE_ALERT:
        return Rejected(f"HTTP {status}")
    return Unavailable(f"HTTP {status}", float(retry_after) if retry_after.isdecimal() else 0.0)


class HttpReceiver(Receiver):
    def __init__(self, url: str, headers: dict[str, SecretStr]) -> None:
        import httpx

        logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log each URL.
        plain = {name: value.get_secret_value() for name, value in headers.items()}
        self._url = url
        self._client = httpx.Client(headers=plain, timeout=TIMEOUT_SECONDS)

    def post(self, body: Any, headers: dict[str, str] | None = None) -> None:
        import httpx
        import msgspec

        headers = {"Content-Type": "application/json", **(headers or {})}
        try:
            reply = self._client.post(self._url, content=msgspec.json.encode(body), headers=headers)
        except httpx.HTTPError as error:
            raise Unavailable(type(error).__name__) from None
        if not reply.is_success:
            raise failure(reply.status_code, reply.headers.get("Retry-After", ""))

    def close(self) -> None:
        self._client.close()
