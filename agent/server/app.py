"""Puts the FastAPI app together."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from agent.core.errors import AgentError, ConflictError, NotFoundError, StoreError, UsageError
from agent.core.local_options import LocalOptions
from agent.core.machine import MachineInput
from agent.core.settings import Settings
from agent.core.validation import first_problem
from agent.machines.npc.character.service import NpcService
from agent.machines.registry import load_machine, served_machines
from agent.runtime.cases import ServedWorkflow
from agent.server.case_routes import case_routes
from agent.server.game_routes import add_game_routes
from agent.server.guard import Access, Guard, refused
from agent.server.pool import RunPool
from agent.server.routes import add_machine_route, refuse_half_characters, respond

_STATUSES = (NotFoundError, "not_found"), (ConflictError, "conflict"), (StoreError, "store_error")


def build_app(
    settings: Settings,
    local: LocalOptions,
    access: Access,
    most_requests: int,
    workflows: Sequence[ServedWorkflow] = (),
    is_closing: Callable[[], bool] = lambda: False,
) -> FastAPI:
    app = FastAPI(
        title="agentsm",
        version=version("agentsm"),
        redoc_url=None,
        max_body_size=MachineInput.max_bytes,
        exception_handlers={
            AgentError: _on_agent_error,
            RequestValidationError: _on_bad_request,
            HTTPException: _on_http_error,
        },
    )
    # Only for the docs page's button. Guard checks the token, before any body is read.
    documented = (
        [Depends(HTTPBearer(auto_error=False))] if access.token or access.approver_token else []
    )
    routes, pool = APIRouter(prefix="/api/v1"), RunPool(settings, local, most_requests)
    add_game_routes(routes, pool, local.once(NpcService))
    for name in served_machines():
        add_machine_route(routes, pool, load_machine(name))
    for each in workflows:
        routes.include_router(case_routes(each, is_closing))
    app.include_router(routes, dependencies=[*documented, Depends(refuse_half_characters)])

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    app.add_middleware(Guard, access=access)
    if access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["Authorization", "Last-Event-ID"],
            allow_private_network=True,
        )
    return app


async def _on_agent_error(_: Request, error: AgentError) -> Response:
    status = next((name for kind, name in _STATUSES if isinstance(error, kind)), error.status)
    return respond(status, {"status": status, "error": str(error)})


async def _on_bad_request(request: Request, error: Any) -> Response:
    problems = [each | {"loc": each["loc"][1:]} for each in error.errors()]
    problems_in_body = any(each["loc"][0] == "body" for each in error.errors())
    is_an_object = problems[0]["type"] != "json_invalid" and isinstance(error.body, dict)
    if problems_in_body and not is_an_object:
        cause = "the body must be a JSON object, sent with Content-Type: application/json"
    else:
        cause = first_problem(problems)
    return await _on_agent_error(request, UsageError(cause))


async def _on_http_error(_: Request, error: HTTPException) -> Response:
    return refused(error.status_code, error.detail, error.headers)
