"""One route for each machine in the registry. docs/server.md describes them."""

import json
import re
from typing import Any

from fastapi import APIRouter, Request, Response

from agent.core.errors import UsageError
from agent.core.machine import Job, Machine
from agent.core.text import readable_json
from agent.server.pool import RunPool

_HTTP_STATUS = {
    "success": 200,
    "not_found": 404,
    "conflict": 409,
    "error": 500,
    "model_error": 502,
    "no_sandbox": 503,
    "store_error": 503,
    "budget_exceeded": 504,
}


def respond(status: str, body: dict[str, Any]) -> Response:
    """Only an accepted result gets 200."""
    return Response(
        readable_json(body), _HTTP_STATUS.get(status, 422), media_type="application/json"
    )


async def refuse_half_characters(request: Request) -> None:
    """JSON can spell half of a surrogate pair, which no text can hold."""
    body = await request.body()
    if re.search(rb"(?i)\\ud[89a-f]|\xed[\xa0-\xbf]", body):
        try:
            json.dumps(json.loads(body), ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise UsageError("the body holds half of a surrogate pair; send valid text") from None
        except ValueError:
            pass  # reported as a body that is no JSON


def add_machine_route(routes: APIRouter, pool: RunPool, machine: Machine[Any]) -> None:
    async def run(body: Any, connection: Request) -> Response:
        outcome, warnings = await pool.outcome_of(Job(machine, body), connection)
        return respond(outcome.status, outcome.to_dict() | {"warnings": warnings})

    run.__annotations__["body"], run.__doc__ = machine.Input, machine.__doc__
    routes.post(f"/{machine.name}", name=machine.name, max_body_size=machine.Input.max_bytes)(run)
