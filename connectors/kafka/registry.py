"""The schema registry: its wire format, and a reader for each schema that it holds."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote
from uuid import UUID

import httpx

from connectors.kafka.clients import in_background, tls_context
from connectors.kafka.settings import Registry

_FRAME_BYTES = {b"\0": 5, b"\1": 17}
"""A zero and the schema's id, or a one and its GUID."""
MAX_SCHEMAS = 1_000
_SCHEMA_NOT_FOUND = 40403
_RETRY_SECONDS = 1.0
_UNKNOWN_SECONDS = 10.0

Parse = Callable[[bytes], Any]


class RegistryAway(Exception):
    """No answer yet. The message that needs one must wait."""


@dataclass(frozen=True)
class Schema:
    """`references` has the text of every schema that it needs by name, dependencies first."""

    text: str
    references: dict[str, str]


def is_framed(message: bytes) -> bool:
    return 0 < _FRAME_BYTES.get(message[:1], 0) <= len(message)


def payload_of(message: bytes) -> bytes:
    if not is_framed(message):
        raise ValueError("not in the schema registry's wire format: no zero byte and schema id")
    return message[_FRAME_BYTES[message[:1]] :]


def _spelled(schema_id: bytes) -> str:
    number = int.from_bytes(schema_id, signed=True)
    return str(number if len(schema_id) == 4 else UUID(bytes=schema_id))


class SchemaRegistry:
    """Look-ups run in the background; a caller waits at most `patience` seconds for one."""

    def __init__(self, settings: Registry, patience: float) -> None:
        password = settings.password.get_secret_value() if settings.password else ""
        self._client = httpx.Client(
            base_url=settings.url,
            auth=(settings.username, password) if settings.username else None,
            verify=tls_context(settings.tls),
            headers={"Accept": "application/vnd.schemaregistry.v1+json, application/json"},
            timeout=5,
        )
        self._patience = patience
        self._parsers: dict[bytes, Parse] = {}
        self._look_ups: dict[bytes, Future[tuple[Parse | Exception, float]]] = {}
        self._failure = "it is slow to answer"

    def parse(self, message: bytes) -> Any:
        """The message's value. ValueError if the message is at fault."""
        payload, schema_id = payload_of(message), message[1 : _FRAME_BYTES[message[:1]]]
        parser = self._parsers.get(schema_id) or self._find(schema_id)
        try:
            return parser(payload)
        except Exception as error:  # Broken bytes raise errors of many kinds.
            name = _spelled(schema_id)
            raise ValueError(f"does not fit schema {name}: {type(error).__name__}") from None

    def _find(self, schema_id: bytes) -> Parse:
        if len(self._look_ups) > MAX_SCHEMAS:
            self._look_ups.clear()
            self._parsers.clear()
        look_up = self._look_ups.get(schema_id)
        if look_up is None or (look_up.done() and time.monotonic() > look_up.result()[1]):
            look_up = self._look_ups[schema_id] = in_background(self._look_up, schema_id)
            wait([look_up], self._patience)
        found = look_up.result()[0] if look_up.done() else RegistryAway(self._failure)
        if isinstance(found, Exception):
            raise found.with_traceback(None)
        self._parsers[schema_id] = found
        return found

    def _look_up(self, schema_id: bytes) -> tuple[Parse | Exception, float]:
        """The outcome, and until when it stands if it is a failure."""
        name = _spelled(schema_id)
        try:
            return self._parser(f"/schemas/{'ids' if len(schema_id) == 4 else 'guids'}/{name}"), 0
        except RegistryAway as error:
            self._failure = str(error)
            return error, time.monotonic() + _RETRY_SECONDS
        except Exception as error:
            return ValueError(f"schema {name}: {error}"), time.monotonic() + _UNKNOWN_SECONDS

    def _parser(self, path: str) -> Parse:
        from connectors.kafka.schemas import parser_for

        answer = self._get(path)
        references: dict[str, str] = {}
        self._gather(answer, references, set())
        return parser_for(answer.get("schemaType", "AVRO"), Schema(answer["schema"], references))

    def _gather(self, answer: dict[str, Any], texts: dict[str, str], seen: set[str]) -> None:
        for reference in answer.get("references") or ():
            if reference["name"] not in seen:
                seen.add(reference["name"])
                subject = quote(reference["subject"], safe="")
                path = f"/subjects/{subject}/versions/{int(reference['version'])}"
                try:
                    inner = self._get(path)
                except ValueError:  # Old messages outlive the subjects that they refer to.
                    inner = self._get(f"{path}?deleted=true")
                self._gather(inner, texts, seen)
                texts[reference["name"]] = inner["schema"]

    def _get(self, path: str) -> dict[str, Any]:
        try:
            response = self._client.get(path)
        except httpx.HTTPError as error:  # Its text may hold a password.
            raise RegistryAway(f"it cannot be reached ({type(error).__name__})") from None
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {}
        if response.is_success and "schema" in answer:
            return answer
        # Any other refusal, such as a wrong address or password, is no fault of the message.
        if (
            response.status_code == 404
            and 40401 <= answer.get("error_code", 0) <= _SCHEMA_NOT_FOUND
        ):
            raise ValueError("the registry does not have it")
        raise RegistryAway(f"it answers with status {response.status_code} and no schema")
