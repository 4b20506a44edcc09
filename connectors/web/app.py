"""Puts the routes together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import REGISTRY, generate_latest

from connectors.web.api import incidents, monitors, silences, standings, thresholds
from connectors.web.api.models import Problem
from connectors.web.guard import Guard
from connectors.web.metrics import DeploymentCollector
from connectors.web.view import View
from stream.errors import InputError

STATIC = Path(__file__).with_name("static")
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def build_app(view: View, token: str | None) -> FastAPI:
    app = FastAPI(
        title="oddwatch",
        summary="Watch and steer a running deployment. Any worker answers for all of them.",
        version=version("oddwatch"),
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # Those pages load their scripts from the internet.
        redoc_url=None,
    )
    app.state.view = view
    # The guard checks the token; this only puts it in the OpenAPI document.
    documented = [Depends(HTTPBearer(auto_error=False))] if token else []
    for module in (monitors, standings, thresholds, silences, incidents):
        app.include_router(
            module.router,
            prefix="/api",
            dependencies=documented,
            responses={
                "default": {"model": Problem},
                422: {"model": Problem, "description": "A value is not valid."},
            },
        )
    _add_probes(app, view)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.get("/", include_in_schema=False)(lambda: FileResponse(STATIC / "index.html"))
    app.exception_handler(RequestValidationError)(_explain_invalid)
    app.exception_handler(InputError)(lambda _, error: JSONResponse({"detail": str(error)}, 400))
    app.add_middleware(Guard, token=token)
    return app


def _add_probes(app: FastAPI, view: View) -> None:
    collector = DeploymentCollector(view)

    @app.get("/healthz", tags=["probes"], response_class=PlainTextResponse)
    def healthz() -> Response:
        """200 while this worker consumes; 503, with the cause, once it has stalled."""
        health = view.deployment.health()
        return _verdict(health.alive, health.problem)

    @app.get("/readyz", tags=["probes"], response_class=PlainTextResponse)
    def readyz() -> Response:
        """200 once this worker has started and recovered its state."""
        health = view.deployment.health()
        return _verdict(health.alive and health.ready, health.problem)

    @app.get("/metrics", tags=["probes"], response_class=PlainTextResponse)
    def metrics() -> Response:
        """This worker's metrics, for Prometheus."""
        body = generate_latest(collector) + generate_latest(REGISTRY)
        return Response(body, media_type=_METRICS_TYPE)


def _verdict(is_well: bool, problem: str) -> Response:
    return PlainTextResponse("ok\n") if is_well else PlainTextResponse(f"{problem}\n", 503)


def _explain_invalid(request: Request, error: RequestValidationError) -> Response:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"][1:]))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "json_invalid" or (not where and problem["type"] != "value_error"):
        message = "send a JSON object, with 'Content-Type: application/json'"
    elif problem["type"] != "value_error":
        message = f"{where}: {message}"
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, 422)
