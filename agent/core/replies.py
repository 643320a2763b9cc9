"""Reads the answer, or the script, out of a model's reply."""

import re
import textwrap

from agent.core.source import parse

_OPENING = re.compile(r" *(`{3,}|~{3,}) *([^\s`]*)[^`]*")
_PYTHON = {"python", "python3", "py"}


def without_thinking(reply: str) -> str:
    if reply.lstrip().startswith("<think>"):
        return reply.partition("</think>")[2].strip()
    # Some chat templates write the opening tag themselves.
    closing = re.search(r"^</think>$", reply, re.MULTILINE)
    if closing and "<think>" not in reply[: closing.start()]:
        return reply[closing.end() :].strip()
    return reply.strip()


def json_text(reply: str) -> str:
    answer = without_thinking(reply)
    fenced = re.fullmatch(r"```(?:json)?(.*)```", answer, re.DOTALL)
    return fenced[1].strip() if fenced else answer


def _parses(source: str) -> bool:
    try:
        parse(source)
    except SyntaxError:
        return False
    return True


def extract_code(reply: str) -> str | None:
    """The reply's script, which may hold a syntax error; None if it has no script."""
    answer = without_thinking(reply).replace("\r\n", "\n")
    if _parses(answer):
        # A word or a number parses too, but is no script.
        return answer + "\n" if "(" in answer else None
    blocks = _fenced_blocks(answer.split("\n"))
    labelled = [code for language, code in blocks if language in _PYTHON]
    scripts = labelled or [code for language, code in blocks if not language]
    longest = max(scripts, key=len, default="")
    return longest + "\n" if longest.strip() else None


def _fenced_blocks(lines: list[str]) -> list[tuple[str, str]]:
    """A Markdown parser won't do: a fence inside a Python string must not end its block."""
    blocks = []
    start = 0
    while start < len(lines):
        opening = _OPENING.fullmatch(lines[start])
        start += 1
        if not opening:
            continue
        fence, language = opening[1], opening[2].lower()
        closing = re.compile(rf"\s*{fence}{fence[0]}*\s*")
        ends = [n for n in range(start, len(lines)) if closing.fullmatch(lines[n])] or [len(lines)]
        end = ends[0]
        if language in _PYTHON or not language:
            end = next((n for n in ends[:50] if _parses(_code(lines[start:n]))), end)
        blocks.append((language, _code(lines[start:end])))
        start = end + 1
    return blocks


def _code(lines: list[str]) -> str:
    code = "\n".join(lines).strip("\n")
    return textwrap.dedent(code) if code.startswith(" ") else code
