"""Puts the routes together."""

from typing import Any

from fastapi import FastAPI

from longrecall import __version__
from longrecall.api.metrics import Metrics
from longrecall.api.middleware import RequestMiddleware
from longrecall.api.problems import MEDIA_TYPE, Problem, answer_errors_as_problems
from longrecall.api.routes import (
    admin,
    chat,
    facts,
    imports,
    mcp,
    messages,
    page,
    passthrough,
    recall,
)
from longrecall.api.service import Service

_PROBLEM = {
    "description": "A problem",
    "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds the security scheme, which FastAPI cannot infer: no dependency checks the key."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [{"key": []}] if path.startswith("/v1/") else []
        return document


def create_app(service: Service) -> FastAPI:
    app = _App(
        title="longrecall",
        version=__version__,
        description="Long-term memory for assistants. `longrecall key` prints the key to use.",
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
        docs_url=None,
        redoc_url=None,
        # A redirect would turn a DELETE with an empty last id into one of something larger.
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service, app.state.metrics = service, Metrics()
    for routes in recall, messages, facts, chat, imports, mcp, admin, page, passthrough:
        app.include_router(routes.router)
    app.include_router(admin.probes)
    answer_errors_as_problems(app)
    app.add_middleware(RequestMiddleware, service=service, metrics=app.state.metrics)
    return app
