"""Inputs for a request that says how they arrive. A small model would ignore that in a usage line.

Some of its proposals are invalid, and the scripts' runs show which.
"""

import ast
import re
import warnings

from agent.core.checks import Invocation
from agent.core.context import Context
from agent.core.protocols import Request
from agent.core.structured_output import before_the_request
from agent.machines.generate.probes.on_values import vary_invocations

_MAX_INPUTS = 6
STDIN = re.compile(r"\b(stdin|standard input)\b", re.IGNORECASE)
_ARGUMENT = re.compile(r"\barguments?\b", re.IGNORECASE)
_MORE_TO_IT = re.compile(r"(?<!\w)--?[A-Za-z]|\b(files?\b(?! name)|folder|director|option|flag)")
_STRING = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""


def propose_inputs(context: Context, requirements: str, attempt: int) -> list[Invocation]:
    """Empty if the request leaves the interface open, or no proposal can be read."""
    stdin, arguments = bool(STDIN.search(requirements)), bool(_ARGUMENT.search(requirements))
    if not (stdin or arguments) or _MORE_TO_IT.search(requirements):
        return []
    values = {"requirements": requirements, "stdin": stdin, "examples": [], "test": None}
    messages = context.prompts.render("generate/evaluator_inputs", **values)
    temperature = context.model.profile.temperature
    request = Request(
        messages,
        context.samples,
        temperature,
        attempt=attempt,
        max_tokens=80,
        stop="\n",
        constant=before_the_request(messages),
    )
    proposed: list[Invocation] = []
    for reply in context.model.complete(request, lambda _: False):
        args = _strings(rf"argv\[1:?\] = \[?((?:{_STRING}|[ ,])*)", reply.text) if arguments else []
        text = "".join(_strings(rf"read\(\) = ({_STRING})", reply.text)) if stdin else ""
        invocation = Invocation(args=args, stdin=text, files={})
        if (bool(text), bool(args)) == (stdin, arguments) and invocation not in proposed:
            proposed.append(invocation)
    # The generator sees the first: the longest of those with the usual number of arguments.
    counts = [len(each["args"]) for each in proposed]
    proposed.sort(key=lambda each: (-counts.count(len(each["args"])), -len(str(each))))
    return (proposed + vary_invocations(proposed, requirements))[:_MAX_INPUTS]


def _strings(pattern: str, reply: str) -> list[str]:
    found = re.search(pattern, reply)
    try:
        with warnings.catch_warnings(action="ignore"):
            strings: list[str] = ast.literal_eval(f"[{found[1]}]") if found else []
        return [each.replace("\0", "").encode().decode() for each in strings]
    except (SyntaxError, ValueError):
        return []
