"""Puts the FastAPI app together."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from agent.core.errors import AgentError, UsageError
from agent.core.settings import Settings
from agent.runs.cast import Cast
from agent.runs.documents import first_problem
from agent.server.guard import Access, Guard, refused
from agent.server.routes import MOST_BYTES, answer, build_routes
from agent.server.work import Workers


def build_app(settings: Settings, cast: Cast, access: Access, most_requests: int) -> FastAPI:
    app = FastAPI(
        title="agentsm",
        version=version("agentsm"),
        redoc_url=None,
        max_body_size=MOST_BYTES,
        exception_handlers={
            AgentError: _on_agent_error,
            RequestValidationError: _on_bad_request,
            HTTPException: _on_http_error,
        },
    )
    # Only for the docs page's button. Guard checks the token, before any body is read.
    documented = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    routes = build_routes(cast, Workers(settings, most_requests))
    app.include_router(routes, dependencies=documented)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    app.add_middleware(Guard, access=access)
    if access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization"],
            allow_private_network=True,
        )
    return app


async def _on_agent_error(_: Request, error: AgentError) -> Response:
    return answer(error.status, {"status": error.status, "error": str(error)})


async def _on_bad_request(request: Request, error: Any) -> Response:
    problems = [each | {"loc": each["loc"][1:]} for each in error.errors()]
    if problems[0]["type"] == "json_invalid" or not isinstance(error.body, dict):
        cause = "the body must be a JSON object, sent with Content-Type: application/json"
    else:
        cause = first_problem(problems)
    return await _on_agent_error(request, UsageError(cause))


async def _on_http_error(_: Request, error: HTTPException) -> Response:
    return refused(error.status_code, error.detail, error.headers)
