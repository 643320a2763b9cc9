"""Compares `retry --schema` with one schema-constrained reply. See docs/benchmarks.md."""

import json
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from agent.cli import options
from agent.core.machine import Job
from agent.core.protocols import Request
from agent.core.replies import json_text
from agent.core.settings import Settings
from agent.data.documents.reading import read_document
from agent.data.sources import source_of_text
from agent.machines.retry.documents.schemas import check_of_schema
from agent.machines.retry.machine import Retry, RetryRequest
from agent.runtime.prompts import Templates
from agent.runtime.runner import Runner
from benchmarks import OWN_DATA

HELD_OUT = OWN_DATA / "held-out/documents.jsonl"
_PROMPTS = Templates(own=Path(__file__).with_name("prompts"))


def with_agentsm(case: dict, settings: Settings) -> tuple[Any, int, str | None]:
    """The answer, the number of model calls, and the reason if there is no answer."""
    fields = {"input": case["task"], "data": case["document"], "schema": case["schema"]}
    runner = Runner(settings, job=Job(Retry(), RetryRequest.model_validate(fields)))
    outcome = runner.perform()
    return outcome.details.get("data"), outcome.usage.model_calls, outcome.error


def one_reply(case: dict, settings: Settings) -> tuple[Any, int, str | None]:
    """It gets the same decoded text, and its schema allows null too."""
    schema, runner = check_of_schema(case["schema"]).schema, Runner(settings)
    messages = _PROMPTS.render("extract", task=case["task"], schema=schema, document=_text(case))
    reply = runner.model.complete(Request(messages, schema=schema, max_tokens=400))[0]
    try:
        return json.loads(json_text(reply.text)), 1, None
    except ValueError:
        return None, 1, "it is not JSON"


def _text(case: dict) -> str:
    return read_document(source_of_text(case["document"])).text


def wrong_fields(case: dict, answer: dict) -> dict[str, Any]:
    """A list in the case's answer holds the spellings that are right. Case doesn't count."""

    def plain(value: Any) -> Any:
        return value.casefold() if isinstance(value, str) else value

    return {
        name: answer.get(name)
        for name, right in case["answer"].items()
        if plain(answer.get(name)) not in map(plain, right if isinstance(right, list) else [right])
    }


def is_absent(value: Any, case: dict) -> bool:
    """Of a wrong value. It shares no code with the check that it measures, and is cruder."""
    text = _text(case).casefold()
    if value is None or isinstance(value, bool) or f"{value}" in re.findall(r"\w+", case["schema"]):
        return False
    if date := re.fullmatch(r"(\d{4})-\d\d-(\d\d)", str(value)):
        return not (date[1] in text and re.search(rf"(?<!\d)0?{int(date[2])}(?!\d)", text))
    if isinstance(value, str):
        return re.sub(r"\W", "", value.casefold()) not in re.sub(r"\W", "", text) or not value
    return f"{value:.2f}".rstrip("0").replace(".", "") not in re.sub(r"[.,]", "", text)


@options.shared("model base_url profile")
def main(
    flags: options.Flags,
    data: Annotated[Path, typer.Option(help="A file of cases.")] = HELD_OUT,
    baseline: Annotated[bool, typer.Option(help="Also measure one reply.")] = True,
) -> None:
    cases = list(map(json.loads, data.read_text("utf-8").splitlines()))
    settings = replace(flags.settings, seed=1, log=False)
    for method in (with_agentsm, one_reply)[: 1 + baseline]:
        accepted = right = absent = calls = 0
        started = time.monotonic()
        for case in cases:
            answer, made, error = method(case, settings)
            wrong = answer and wrong_fields(case, answer)
            accepted, right = accepted + bool(answer), right + (wrong == {})
            absent += sum(is_absent(value, case) for value in (wrong or {}).values())
            calls += made
            verdict = f"WRONG {wrong}" if wrong else "right" if answer else f"refused: {error}"
            print(f"  {case['id']}: {verdict} ({made} calls)", flush=True)
        seconds = time.monotonic() - started
        print(
            f"{method.__name__}: {right} of {len(cases)} right; {accepted} accepted; "
            f"{absent} accepted values absent; {calls} calls; {seconds / len(cases):.0f} s each"
        )


if __name__ == "__main__":
    typer.run(main)
