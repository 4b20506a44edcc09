"""Puts the shipped dashboards into a Grafana."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from connectors.grafana.connection import connect
from connectors.sinks.http import is_web_address
from stream.errors import InputError

FOLDER = "oddwatch"
TOKEN_VARIABLE = "GRAFANA_TOKEN"


def shipped_dashboards() -> list[dict[str, Any]]:
    """A wheel has them beside this file; a checkout, at its top."""
    here = Path(__file__).parent
    folder = here / "dashboards"
    if not folder.is_dir():
        folder = here.parents[1] / "dashboards" / "grafana"
    return [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]


def push(url: str, token: str | None, console: str, datasource: str | None) -> list[str]:
    """Creates or replaces the dashboards, and returns their addresses."""
    for option, address in (("--url", url), ("--console", console)):
        if not is_web_address(address):
            raise InputError(f"{option} takes a URL that starts with http:// or https://")
    if token and not (token.isascii() and token.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} must be printable ASCII")
    grafana = connect(url, token)
    parts = urlsplit(url)
    shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    from grafana_client.client import GrafanaException

    try:
        _ensure_folder(grafana)
        saved = [
            grafana.dashboard.update_dashboard(
                {
                    "dashboard": _with_defaults(dashboard, console.rstrip("/"), datasource),
                    "folderUid": FOLDER,
                    "overwrite": True,
                    "message": "oddwatch grafana push",
                }
            )
            for dashboard in shipped_dashboards()
        ]
        return [urljoin(shown, answer["url"]) for answer in saved]
    except GrafanaException as error:
        if error.status_code in (401, 403):
            raise InputError(
                f"Grafana at {shown} refused: put an editor's service account token in "
                f"{TOKEN_VARIABLE}"
            ) from None
        raise InputError(f"Grafana at {shown} failed: {error.message[:300]}") from None
    except OSError:
        raise InputError(f"cannot reach Grafana at {shown}; name it with --url") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(f"what answers at {shown} is not Grafana's API") from None


def _ensure_folder(grafana: Any) -> None:
    from grafana_client.client import GrafanaClientError

    try:
        grafana.folder.get_folder(FOLDER)
    except GrafanaClientError as error:
        # Access control can hide a folder's absence behind a 403.
        if error.status_code not in (403, 404):
            raise
        grafana.folder.create_folder(FOLDER, uid=FOLDER)


def _with_defaults(dashboard: dict[str, Any], console: str, datasource: str | None) -> Any:
    for variable in dashboard["templating"]["list"]:
        if variable["name"] == "console":
            variable |= {"query": console, "current": {"text": console, "value": console}}
        elif variable["name"] == "datasource" and datasource:
            variable["current"] = {"text": datasource, "value": datasource}
    return dashboard
