"""A user's program, which is only type-checked. Each `ignore` marks an error that must be found."""

from pathlib import Path
from typing import Any, Unpack, assert_type

from pydantic import BaseModel

import agentsm
from agentsm import Event, Evidence, Outcome, RunOptions, Usage, aretry, retry


class Order(BaseModel):
    number: int


async def listen(event: Event) -> None: ...


async def look_up(task: str) -> int:
    return len(task)


def extract(text: str, **options: Unpack[RunOptions]) -> Outcome[Order]:
    return retry("Extract it.", input=text, schema=Order, **options)


async def main() -> None:
    assert_type(retry("Extract it.", schema=Order).data, Order)
    assert_type((await aretry("Extract it.", schema=Order, on_event=listen)).data, Order)
    assert_type(retry("Extract it.", schema="number int").data, Any)
    assert_type((await aretry("Extract it.", schema={"type": "object"})).data, Any)
    assert_type(await aretry("2+2", tool=look_up), Outcome[Any])
    assert_type((await agentsm.agenerate_script("Say hi.", timeout=5)).usage, Usage)
    assert_type((await agentsm.aselect(Path("a.html"), want=["a"])).result, str | None)
    assert_type((await agentsm.anpc("Hi.", facts={"hp": 3})).evidence, Evidence | None)

    print(retry("Extract it.", schema=Order).data.numbr)  # type: ignore[attr-defined]
    await aretry("2+2", max_attempts="3")  # type: ignore[arg-type]
    await aretry("2+2", sead=1)  # type: ignore[call-arg]
    await aretry("Extract it.", schema=int)  # type: ignore[type-var]
    await agentsm.anpc(event=3)  # type: ignore[arg-type]
