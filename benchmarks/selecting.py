"""Measures `select`: how often it is right, and how fast. docs/benchmarks.md has the method."""

import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import options
from agent.core.events import Emit
from agent.core.machine import Job
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.machines.select.machine import Select, SelectRequest
from agent.machines.select.page import Page, decoded
from agent.runtime.runner import Runner
from benchmarks import OWN_DATA, shop

ROUNDS = 3


@options.shared("model")
def main(
    flags: options.Flags,
    data: Annotated[Path, typer.Option(help="A folder with selector-tasks.jsonl.")] = OWN_DATA,
    docs: Annotated[Path, typer.Option(help="Where the pages are.")] = Path("/usr/share/doc"),
    browser: Annotated[
        str | None, typer.Option(help="A Chromium program, to check each selector in.")
    ] = None,
    agent: Annotated[bool, typer.Option("--agent", help="Measure the model instead.")] = False,
) -> None:
    if agent:
        _measure_agent(flags.settings.model)
        return
    tasks = list(map(json.loads, (data / "selector-tasks.jsonl").read_text("utf-8").splitlines()))
    if missing := [task["page"] for task in tasks if not (docs / task["page"]).is_file()]:
        raise SystemExit(f"error: no {docs / missing[0]}; see docs/benchmarks.md")
    _compare(tasks, docs, browser)
    _measure_growth()


def _select(
    source: bytes,
    want: list[str],
    model: str | None = None,
    emit: Emit | None = None,
    **fields: object,
) -> Outcome:
    job = Job(Select(), SelectRequest(input=decoded(source), want=want, **fields))
    return Runner(Settings(model=model, log=False), emit=emit, job=job).perform()


def _texts(source: bytes, selector: str | None) -> list[str]:
    return (
        [" ".join(each.text().split()) for each in Page(source).match(selector)] if selector else []
    )


def _autoscraper(source: bytes, want: list[str]) -> list[str]:
    from autoscraper import AutoScraper

    found = AutoScraper().build(html=source.decode(), wanted_list=want)
    return [" ".join(each.split()) for each in found or ()]


def _timed(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def _compare(tasks: list[dict], docs: Path, browser: str | None) -> None:
    ours = theirs = same_in_browser = 0
    warned = {True: 0, False: 0}  # by whether it was right
    our_times, their_times = [], []
    for task in tasks:
        source, want = (docs / task["page"]).read_bytes(), task["want"]
        expected = _texts(source, task["reference"])
        events = []
        selector = _select(source, want, emit=events.append).result
        found = _texts(source, selector)
        ours += found == expected
        warned[found == expected] += any(each["type"] == "warning" for each in events)
        # autoscraper drops repeated texts, so it is held only to the same set.
        theirs += set(_autoscraper(source, want)) == set(expected)
        our_times.append(_timed(partial(_select, source, want)))
        their_times.append(_timed(partial(_autoscraper, source, want)))
        if browser and selector:
            same_in_browser += _browser_texts(browser, source, selector) == found
        verdict = "right" if found == expected else f"WRONG, {len(found)} for {len(expected)}"
        print(f"{task['page']}: {selector} ({verdict}, {our_times[-1] * 1000:.0f} ms)")
    ratios = [theirs / mine for mine, theirs in zip(our_times, their_times, strict=True)]
    print(f"right: agentsm {ours} of {len(tasks)}, autoscraper {theirs}")
    print(f"warned: on {warned[False]} of the wrong ones, and {warned[True]} of the right ones")
    print(f"faster: {sum(their_times) / sum(our_times):.1f}× in all, {min(ratios):.1f}× at least")
    if browser:
        print(f"the same texts in the browser: {same_in_browser} of {len(tasks)}")


def _browser_texts(browser: str, source: bytes, selector: str) -> list[str]:
    from urllib.parse import unquote

    script = (
        f"<script>document.title = 'FOUND:' + encodeURIComponent(JSON.stringify([...document"
        f".querySelectorAll({json.dumps(selector)})].map(each => each.textContent)))</script>"
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "page.html")
        copy.write_bytes(source + script.encode())
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}"]
        command = [browser, "--headless", "--no-sandbox", *offline, "--dump-dom", copy.as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    found = re.search("<title>FOUND:(.*?)</title>", dom)
    return [" ".join(each.split()) for each in json.loads(unquote(found[1]))] if found else []


def _measure_growth() -> None:
    want = [shop.title(1), shop.title(2)]
    for layout in shop.LAYOUTS:
        items = 10_000 * 1_000_000 // len(shop.page(layout, 10_000))
        small, large = shop.page(layout, items), shop.page(layout, items * 10)
        assert len(_select(large, want).details["texts"]) == items * 10
        one, ten = (_timed(partial(_select, source, want)) for source in (small, large))
        sizes = f"{len(large) / 1e6:.1f} MB against {len(small) / 1e6:.1f} MB"
        print(f"{layout}: {sizes} costs {ten / one:.1f}× ({ten:.2f} s, {one:.2f} s)")
        rule = _select(shop.page(layout, 20), want).details["rule"]
        assert len(_select(large, [], rule=rule).details["records"]) == items * 10
        one, ten = (_timed(partial(_select, source, [], rule=rule)) for source in (small, large))
        print(f"{layout}, by a saved rule: {ten / one:.1f}× ({ten:.2f} s, {one:.2f} s)")


def _measure_agent(model: str | None) -> None:
    done = right = runs = 0
    for layout, (_, reference) in shop.LAYOUTS.items():
        source = shop.page(layout, 5)
        for seed in (1, 2):
            want = [shop.title(seed), shop.title(seed + 1)]
            outcome = _select(source, want, model, seed=seed, agent=True)
            runs += 1
            done += outcome.status == "success"
            right += _texts(source, outcome.result) == _texts(source, reference)
            took = f"{outcome.attempts} steps, {outcome.usage.seconds:.0f} s"
            print(f"{layout} {seed}: {outcome.result or outcome.error} ({took})", flush=True)
    print(f"reached DONE: {done} of {runs}; right: {right}")


if __name__ == "__main__":
    typer.run(main)
