"""Runs a script against the user's examples and test file."""

import ast
import re
import secrets
from importlib.resources import files

from agent.core.errors import UsageError
from agent.core.protocols import Equipment, Execution, Job, Sandbox
from agent.core.text import clip
from agent.graphs.generate.state import Example
from agent.graphs.generate.trials import Trial, run_invocation
from agent.graphs.programs import (
    crash,
    failure,
    foreign_imports,
    imported_modules,
    last_line,
)
from agent.graphs.replies import parse

_SCRIPT = re.compile(r"^script$|^(\S*/|python3? )?script\.py\b")
_TOKEN = secrets.token_hex(16)  # one for all runs, so that a repeated script is a repeated job


def run_checks(sandbox: Sandbox, source: str, examples: list[Example], test: str | None) -> Trial:
    trial = Trial(source)
    for example in examples:
        execution = run_invocation(sandbox, source, example)
        expected, printed = example["stdout"], execution.stdout.rstrip()
        fault = crash(execution)
        if not fault and execution.exit_code != example["exit_code"]:
            fault = f"{failure(execution) or 'exited 0'}, expected exit {example['exit_code']}"
        if not fault and expected is not None and printed != expected.rstrip():
            fault = f"printed {_mismatch(printed, expected.rstrip())}"
        trial.record(example, execution, fault or _wrong_file(example, execution))
        if execution.stopped:
            return trial  # each further run would wait as long
    if test is not None:
        if fault := _run_test(sandbox, source, test):
            trial.faults.append(f"the test failed: {fault}")
        else:
            trial.passed += 1
    return trial


def _wrong_file(example: Example, execution: Execution) -> str | None:
    for name, expected in example.get("files_after", {}).items():
        text = execution.watched[name]
        if (text is None) != (expected is False):
            return f"left no file {name}" if text is None else f"left {name}, which should be gone"
        if isinstance(expected, str) and text is not None:
            # The csv module ends its lines with CRLF, which nobody types into an example.
            written, wanted = (each.replace("\r\n", "\n").rstrip() for each in (text, expected))
            if written != wanted:
                return f"left in {name} {_mismatch(written, wanted)}"
    return None


def _mismatch(printed: str, expected: str) -> str:
    """Long outputs are shown from just before where they part."""
    pairs = enumerate(zip(printed, expected, strict=False))
    parting = next((n for n, (a, b) in pairs if a != b), min(len(printed), len(expected)))
    start = parting - 20 if parting > 100 else 0
    shown, wanted = (("…" if start else "") + clip(t[start:], 160) for t in (printed, expected))
    return f"{shown!r}, expected {wanted!r}"


def _names_the_script(test: str) -> bool:
    """In an import or a path. A comment or a sentence doesn't count."""
    tree = parse(test)
    texts = (str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return "script" in imported_modules(tree) or any(_SCRIPT.search(text) for text in texts)


def _run_test(sandbox: Sandbox, source: str, test: str) -> str | None:
    harness = files("agent.graphs.generate").joinpath("harness.py").read_text("utf-8")
    job = Job(
        {"script.py": source, "test_script.py": test, "_harness.py": harness},
        args=["as-written" if _names_the_script(test) else "import-everything"],
        stdin=_TOKEN,
        entry="_harness.py",
    )
    execution = sandbox.run(job)
    if execution.stopped:
        return execution.stopped
    if execution.exit_code == 0:
        return None if _TOKEN in execution.stderr else "the script exited early"
    return last_line(execution.stderr) or "the script exited early"


def validate_test(test: str, equipment: Equipment) -> None:
    """Refuses a test file that no script could pass here."""
    try:
        tree = parse(test)
    except SyntaxError as error:
        raise UsageError(f"the test has a syntax error on line {error.lineno}; fix it") from None
    if foreign := [name for name in foreign_imports(tree, equipment) if name != "script"]:
        raise UsageError(
            f"the test imports {foreign[0]}, which the sandbox lacks; "
            "name its package with --with, and use `import script` for the script"
        )
    for node in tree.body:
        if (
            isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            and node.name.startswith("test_")
            and len(node.args.args) > len(node.args.defaults)
            and not node.decorator_list
        ):
            raise UsageError(f"{node.name} takes arguments, but there are no fixtures; remove them")


def refuse_checks_that_cannot_fail(
    sandbox: Sandbox, examples: list[Example], test: str | None
) -> None:
    expects_output = any(e["exit_code"] or (e["stdout"] or "").strip() for e in examples)
    if examples and not expects_output and not run_checks(sandbox, "", examples, None).faults:
        raise UsageError("an empty script passes every example; add one that expects some output")
    if test is not None and _run_test(sandbox, "", test) is None:
        raise UsageError("an empty script passes the test; assert something that script.py does")
