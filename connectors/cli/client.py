"""How commands reach a running service."""

import getpass
import json
import os
from typing import Annotated, Any
from urllib.parse import quote

import typer

from connectors.cli.terminal import harmless
from stream.errors import InputError

DEFAULT_URL = "http://127.0.0.1:8470"
TOKEN_VARIABLE = "ODDWATCH_TOKEN"
_TIMEOUT_SECONDS = 30

Url = Annotated[
    str,
    typer.Option(
        "--url",
        envvar="ODDWATCH_URL",
        metavar="URL",
        help=f"Any worker of the service. Its token, if it has one, is read from {TOKEN_VARIABLE}.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's answer.")]
Why = Annotated[str, typer.Option(help="The reason, for the audit trail.")]
By = Annotated[str, typer.Option(help="Your name in the audit trail; by default, your login.")]


class Unreachable(InputError):
    """No service answered, though one may later."""


class Service:
    def __init__(self, url: str) -> None:
        import httpx

        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not token.isascii() or not token.isprintable():
            raise InputError(f"{TOKEN_VARIABLE} must be printable ASCII")
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            raise InputError(f"--url is not a URL; write it like {DEFAULT_URL}") from None
        self._shown = base.copy_with(userinfo=b"")
        self._client = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=_TIMEOUT_SECONDS,
            trust_env=base.host not in ("127.0.0.1", "localhost", "::1"),  # No proxy leads there.
        )

    def get(self, *path: str, **query: Any) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return self._call("GET", path, params=given)

    def change(self, method: str, *path: str, by: str, **body: Any) -> Any:
        return self._call(method, path, json={**body, "by": by or _login()})

    def _call(self, method: str, path: tuple[str, ...], **request: Any) -> Any:
        import httpx

        route = "/".join(quote(step, safe="") for step in ("api", *path))
        try:
            reply = self._client.request(method, route, **request)
            answer = reply.json() if reply.content else None
        except httpx.HTTPError as error:
            raise Unreachable(
                f"cannot reach oddwatch at {self._shown} ({error}); start it, or name it with --url"
            ) from None
        except ValueError:
            raise Unreachable(f"what answers at {self._shown} is not oddwatch") from None
        if reply.status_code == 401:
            raise InputError(f"{self._shown} needs its token; put it in {TOKEN_VARIABLE}")
        if not reply.is_success:
            detail = answer.get("detail") if isinstance(answer, dict) else None
            raise InputError(str(detail or f"{self._shown} answered HTTP {reply.status_code}"))
        return answer


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: list[list[Any]]) -> None:
    """The last column is left ragged."""
    cells = [["-" if cell is None else harmless(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def short_time(instant: str) -> str:
    return instant[:19].replace("T", " ")
