"""Reads the answer, or the script, out of a model's reply."""

import json
import re
import textwrap

from agent.core.source import parse

_OPENING = re.compile(r" *(`{3,}|~{3,}) *([^\s`]*)[^`]*")
_TAGS = "think|thinking|thought|reasoning"
_THINKING = re.compile(rf"<(?:{_TAGS})>|\[THINK\]|<\|channel\|>analysis", re.IGNORECASE)
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_PYTHON = {"python", "python3", "py"}


def without_thinking(reply: str) -> str:
    reply = reply.strip()
    while opening := _THINKING.match(reply):
        tag = opening[0]
        end = _FINAL_CHANNEL if tag.startswith("<|") else f"{tag[0]}/{tag[1:]}"
        reply = reply.partition(end)[2].strip()
    # Some chat templates write the opening tag themselves.
    closing = re.search(rf"^</({_TAGS})>", reply, re.MULTILINE)
    if closing and f"<{closing[1]}>" not in reply[: closing.start()]:
        return reply[closing.end() :].strip()
    return reply


def json_text(reply: str) -> str:
    """The one JSON value that begins a line or a fence, without the sentences around it.

    A value inside a sentence may only be quoted, and of two values neither is sure to be meant.
    """
    answer = without_thinking(reply)
    fenced = re.fullmatch(r"```(?:json)?(.*)```", answer, re.DOTALL | re.IGNORECASE)
    answer = fenced[1].strip() if fenced and "\n```" not in fenced[1] else answer
    if not (
        start := re.search(
            r"(?:^|```(?:json)?)[ \t]*(?=[{\[])", answer, re.MULTILINE | re.IGNORECASE
        )
    ):
        return answer
    try:
        _, end = json.JSONDecoder().raw_decode(answer, start.end())
    except (ValueError, RecursionError):
        return answer
    around = answer[: start.start()] + answer[end:]
    return (
        answer
        if re.search(r'\{\s*"|^\s*[\[\]}]', around, re.MULTILINE)
        else answer[start.end() : end]
    )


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
