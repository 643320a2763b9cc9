"""Measures `retry --schema` on real receipts, against one reply. See docs/benchmarks.md."""

import json
import re
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from agent.cli import options
from benchmarks.extraction import one_reply, with_agentsm

TASK, SCHEMA = "Read the receipt", "company, date: as printed, total float"


def wrong_fields(labels, answer):
    """Text is compared without case, spaces and punctuation, as SROIE does."""

    def is_right(name, value):
        if name == "total":
            return value == float(re.sub(r"[^\d.-]", "", labels[name]))
        return re.sub(r"\W", "", str(value).casefold()) == re.sub(
            r"\W", "", labels[name].casefold()
        )

    return {name: answer.get(name) for name in labels if not is_right(name, answer.get(name))}


@options.shared("model base_url profile")
def main(
    flags: options.Flags,
    data: Annotated[Path, typer.Option(help="The folder that holds receipts.jsonl.")],
    first: Annotated[int, typer.Option(help="The first receipt, counted from 1.")] = 1,
    last: int = 60,
    baseline: Annotated[bool, typer.Option(help="Also measure one reply.")] = True,
) -> None:
    lines = (data / "receipts.jsonl").read_text("utf-8").splitlines()[first - 1 : last]
    settings = replace(flags.settings, seed=1, log=False)
    rows = {method: [] for method in (with_agentsm, one_reply)[: 1 + baseline]}
    for number, receipt in enumerate(map(json.loads, lines), first):
        case = {"task": TASK, "schema": SCHEMA, "document": receipt["text"]}
        for method, done in rows.items():  # in turns, so that both meet the same load
            started = time.monotonic()
            answer, calls, error = method(case, settings)
            wrong, seconds = (
                answer and wrong_fields(receipt["fields"], answer),
                time.monotonic() - started,
            )
            done.append((bool(answer), wrong == {}, seconds))
            verdict = f"WRONG {wrong}" if wrong else "right" if answer else f"refused: {error}"
            print(
                f"  {number} {method.__name__}: {verdict} ({calls} calls, {seconds:.1f} s)",
                flush=True,
            )
    for method, done in rows.items():
        accepted, right, seconds = zip(*done, strict=True)
        print(
            f"{method.__name__}: {sum(right)} of {len(done)} right; {sum(accepted)} accepted; "
            f"median {median(seconds):.1f} s"
        )


if __name__ == "__main__":
    typer.run(main)
