"""Posts each alert as JSON, as it is or in the form that Slack and its imitators take."""

import html
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import Field

from connectors.sinks.base import Alert, Receiver
from connectors.sinks.http import HeaderName, HeaderValue, HttpReceiver, HttpTarget
from stream.wording import shorten

_COLOURS = {"warning": "#d98a00", "critical": "#d92d20", "resolved": "#12805c"}


class WebhookTarget(HttpTarget):
    format: Literal["json", "slack"] | None = None
    """By default, ``slack`` for Slack's own host and ``json`` for any other."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    neighbours: bool = False
    """Whether alerts keep the text of other events: the nearest normal ones."""

    def open(self) -> Receiver:
        return Webhook(self)


class Webhook(HttpReceiver):
    def __init__(self, target: WebhookTarget) -> None:
        super().__init__(target.address(), target.headers)
        at_slack = urlsplit(target.address()).hostname == "hooks.slack.com"
        self._for_slack = target.format == "slack" or (target.format is None and at_slack)
        self._neighbours = target.neighbours

    def send(self, alert: Alert) -> None:
        if not self._neighbours:
            alert = {key: value for key, value in alert.items() if key != "neighbours"}
        body = slack_message(alert) if self._for_slack else alert
        self.post(body, {"Idempotency-Key": alert["id"]})


def slack_message(alert: Alert) -> dict[str, Any]:
    """Event text is escaped and unformatted, so it can neither mention people nor hide a link."""
    state = alert["status"] if alert["status"] == "resolved" else alert["severity"]
    about = f" · {alert['entity']}" if alert.get("entity") else ""
    facts = {
        "Surprise": f"{alert['score']} (threshold {alert['threshold']})",
        "Time": alert["time"],
        **({"Anomalies": alert["count"]} if alert["status"] != "firing" else {}),
        **({"Reason": alert["reason"]} if "reason" in alert else {}),
        **alert.get("labels", {}),
    }
    if alert.get("neighbours"):
        facts["Nearest normal"] = "\n".join(str(each["item"]) for each in alert["neighbours"])
    attachment = {
        "color": _COLOURS[state],
        "fallback": _escaped(alert["summary"]),
        "text": _escaped(alert["summary"]),
        "mrkdwn_in": [],
        "fields": [
            {"title": _escaped(title), "value": _escaped(value), "short": True}
            for title, value in facts.items()
        ],
    }
    if runbook := alert.get("runbook"):
        attachment |= {"title": "Runbook", "title_link": quote(runbook, safe="%/:?#&=+@,;")}
    return {
        "text": _escaped(f"[{alert['status']}, {alert['severity']}] {alert['monitor']}{about}"),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "attachments": [attachment],
    }


def _escaped(value: Any) -> str:
    # A zero-width space keeps Mattermost and Rocket.Chat from reading @channel as a mention.
    return html.escape(shorten(str(value), 2000), quote=False).replace("@", "@\u200b")


TARGET = WebhookTarget
