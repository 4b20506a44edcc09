"""Stands in for Grafana, as strictly as its published HTTP API allows.

Routes, keys, types and status codes are those of its Folder, Dashboard and Annotations APIs.
"""

import base64
import json
from typing import Any
from urllib.parse import parse_qs, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewFolder(Body):
    uid: str = Field(max_length=40)
    title: str


class SavedDashboard(Body):
    dashboard: dict[str, Any]
    folderUid: str
    overwrite: bool = False
    message: str = ""


class Annotation(Body):
    text: str = Field(min_length=1)
    time: int = Field(gt=10**12, lt=10**13)  # Milliseconds.
    timeEnd: int = Field(gt=10**12, lt=10**13)
    tags: list[str]
    panelId: int | None = None


class GrafanaStub:
    def __init__(self, secret, prefix=""):
        self.folders, self.dashboards, self.annotations = {}, {}, []
        self._prefix = prefix
        basic = base64.b64encode(f"admin:{secret}".encode()).decode()
        self._credentials = (f"Bearer {secret}", f"Basic {basic}")

    def __call__(self, request):
        if request.headers["Authorization"] not in self._credentials:
            return 401, {"message": "Unauthorized"}
        url = urlsplit(request.path)
        route = url.path.removeprefix(f"{self._prefix}/api/").split("/")
        try:
            return self._answer(request.method, route, parse_qs(url.query), request.body)
        except ValidationError:
            return 400, {"message": "bad request data"}

    def _answer(self, method, route, query, body):
        if route[0] == "annotations" and body and len(json.dumps(body["tags"])) > 500:
            return 400, {"message": "tags length exceeds the maximum allowed"}
        match method, *route:
            case "GET", "folders", uid if uid in self.folders:
                return 200, self.folders[uid]
            case "POST", "folders":
                if NewFolder(**body).uid in self.folders:
                    return 409, {"message": "Folder already exists"}
                return 200, self.folders.setdefault(body["uid"], body)
            case "POST", "dashboards", "db":
                return self._save(SavedDashboard(**body))
            case "GET", "annotations":
                tags = set(query.get("tags", ()))
                return 200, [each for each in self.annotations if tags <= set(each["tags"])]
            case "POST", "annotations":
                self.annotations.append(dict(Annotation(**body), id=len(self.annotations) + 1))
                return 200, {"message": "Annotation added", "id": len(self.annotations)}
            case "PUT", "annotations", number:
                self.annotations[int(number) - 1] |= dict(Annotation(**body))
                return 200, {"message": "Annotation updated"}
        return 404, {"message": "Not found"}

    def _save(self, saved):
        uid = saved.dashboard["uid"]
        if saved.folderUid not in self.folders or not saved.dashboard["title"] or len(uid) > 40:
            return 400, {"message": "bad request data"}
        if uid in self.dashboards and not saved.overwrite:
            return 412, {"status": "version-mismatch", "message": "changed by someone else"}
        self.dashboards[uid] = saved.dashboard
        return 200, {"uid": uid, "url": f"{self._prefix}/d/{uid}/slug", "status": "success"}
