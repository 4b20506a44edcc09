"""Runs the HTTP side of a service on a thread."""

import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvicorn
from pydantic import SecretStr

from connectors.deployment import Deployment
from connectors.web.app import build_app
from connectors.web.guard import is_loopback
from connectors.web.view import View
from stream.errors import InputError

_FAREWELL_SECONDS = 3


@contextmanager
def serving(
    deployment: Deployment, address: str, token: str | SecretStr | None = None
) -> Iterator[str]:
    """Yields the console's URL. Port 0 picks a free one."""
    secret = (token.get_secret_value() if isinstance(token, SecretStr) else token) or None
    if secret and not re.fullmatch(r"[!-~]+", secret):
        raise InputError("the token must be printable ASCII without spaces")
    host, port = parse_address(address)
    if not secret and not is_loopback(host):
        raise InputError(
            f"{address} can be reached from other machines, so it needs a token; "
            "add 'token: ${ODDWATCH_TOKEN}' to the configuration, or listen on 127.0.0.1"
        )
    with _listen(host, port) as listener:
        view = View(deployment)
        server = uvicorn.Server(
            uvicorn.Config(
                build_app(view, secret),
                log_config=None,
                log_level="error",
                access_log=False,
                lifespan="off",
                ws="none",
                server_header=False,
                # Longer than clients keep theirs, so that none is closed just as it is reused.
                timeout_keep_alive=120,
                timeout_graceful_shutdown=_FAREWELL_SECONDS,
            )
        )
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        thread.start()
        try:
            with view.monitors.sampling():
                yield url
        finally:
            server.should_exit = True
            thread.join(2 * _FAREWELL_SECONDS)


def parse_address(address: str) -> tuple[str, int]:
    """A port without a host is on loopback.

    >>> parse_address("8470"), parse_address("[::1]:0")
    (('127.0.0.1', 8470), ('::1', 0))
    """
    spelled = f":{address}" if address.isdecimal() else address.removeprefix("http://")
    try:
        parts = urlsplit(f"//{spelled}")
        if parts.port is not None and parts.path in ("", "/"):
            return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        pass
    raise InputError(f"{address!r} is not an address to listen on; write it like 127.0.0.1:8470")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; choose another address with --http"
        ) from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
