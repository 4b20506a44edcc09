"""Who may talk to the service: the token's holder, or else this machine but no foreign page."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 64 * 1024
_PUBLIC_PATHS = ("/", "/healthz", "/readyz", "/openapi.json")
_REPLY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
Refusal = tuple[int, str]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """The token travels in a header, never a cookie, so no other page can borrow it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_REPLY_HEADERS)
            await send(message)

        reply = self._app
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, reason = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            reply = JSONResponse({"detail": reason}, status, challenge)
        await reply(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Refusal | None:
        headers, path = Headers(scope=scope), scope["path"]
        if not self._token and not is_loopback(_hostname(headers.get("host", ""))):
            # A foreign site can point its own name at 127.0.0.1.
            return 403, "without a token, this service answers only as localhost or 127.0.0.1"
        if path in _PUBLIC_PATHS or path.startswith("/static/"):
            return _oversized(headers)
        if _from_another_site(headers):
            return 403, "requests from other web pages are refused"
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(given.encode(), self._token.encode())
            if scheme.lower() != "bearer" or not matches:
                return 401, "this service needs its token, as 'Authorization: Bearer TOKEN'"
        return _oversized(headers)


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _from_another_site(headers: Headers) -> bool:
    if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
        # Behind a proxy that rewrites Host, the browser's own word settles it.
        return headers.get("sec-fetch-site") != "same-origin"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin")


def _oversized(headers: Headers) -> Refusal | None:
    if "transfer-encoding" in headers:
        return 411, "a request's body needs a Content-Length"
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return 413, f"a request's body is at most {MAX_BODY_BYTES // 1024} KiB"
    return None
