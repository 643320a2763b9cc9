"""`agentsm bench`."""

from contextlib import closing
from dataclasses import replace
from typing import Annotated, Any

import typer

from agent.cli import options
from agent.cli.ui.display import Display
from agent.cli.ui.output import print_json, print_result


@options.shared(
    "model base_url profile max timeout max_tokens prompts seed judge_model require json",
    options.MESSAGES,
    first="limit model base_url json",
    json="Print the totals and each task's result as JSON.",
)
def bench(
    flags: options.Flags,
    tasks: Annotated[
        str | None,
        typer.Argument(
            help="Your JSON Lines file or folder, or ours: files, joins, databases, tables, "
            "shell, functions or problems. Default: a few of each."
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most tasks of each kind.")
    ] = None,
) -> None:
    """Score a model on tasks with hidden cases, to help you choose one.

    agentsm bench --limit 1
    agentsm bench shell --limit 10 --json
    """
    from agent.bench.scoring import score, totals
    from agent.bench.tasks import chosen
    from agent.runtime.settings import load_settings

    settings, picked = load_settings(replace(flags.settings, log=False)), chosen(tasks, limit)
    scores: list[dict[str, Any]] = []
    with closing(Display(quiet=flags.quiet)) as display:

        def listen(happened: dict[str, Any]) -> None:
            if happened["type"] in ("download", "progress"):
                display(happened)

        for number, task in enumerate(picked, 1):
            display.show_activity(f"task {number} of {len(picked)}")
            scores.append(each := score(task, settings, listen))
            verdict = "right" if each["right"] else "wrong" if each["accepted"] else "not accepted"
            display.say(f"{task.suite} {each['id']}: {verdict} · {each['seconds']:.0f} s")
    if flags.json:
        print_json({"totals": totals(scores), "tasks": scores})
        return
    heads = ("TASKS", "SOLVED", "WRONG BUT ACCEPTED", "TOKENS EACH", "SECONDS EACH", "ONE REPLY")
    rows = [heads] + [
        (
            name,
            f"{t['right']} of {t['tasks']}",
            t["wrong"],
            f"{t['tokens']:,}",
            f"{t['seconds']:.0f}",
            f"{t['unchecked_right']} of {t['tasks']}" if "unchecked_right" in t else "",
        )
        for name, t in totals(scores).items()
    ]
    print_result(
        "\n".join("{:<11}{:<11}{:<20}{:<13}{:<14}{}".format(*row).rstrip() for row in rows)
    )
