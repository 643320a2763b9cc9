"""Answers in words about the user's data. Only its numbers can be checked."""

import re

from agent.core.errors import UsageError
from agent.machines.retry.state import RetryContext

_LONGEST = 12_000  # characters that a prompt shows of the data
_LONGEST_TABLE = 2_000
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def material(context: RetryContext) -> str:
    """All of a text; or facts about each column of the tables, and the rows of small ones."""
    if not (database := context.database):
        if context.all_data or len(context.data or "") > _LONGEST:
            raise UsageError(
                f"a summary needs all the text, and it has over {_LONGEST:,} characters; "
                "pass a part of it"
            )
        return context.data or ""
    from agent.data.tables.profile import profile

    small = {each.name: database.as_text(each, _LONGEST_TABLE) for each in database.tables[:3]}
    [(_, text)] = context.prompts.render("retry/tables", tables=profile(database), rows=small)
    return text


def invented_number(answer: str, given: str) -> str | None:
    """One that is not in what the model was given, even when rounded."""
    known = [float(each.replace(",", "")) for each in _NUMBER.findall(given)]
    known += map(float, re.findall(r"\d+(?:\.\d+)?", given))  # a comma may separate cells
    for number in _NUMBER.findall(re.sub(r"(?m)^\s*\d+[.)] ", "", answer)):
        value, places = float(number.replace(",", "")), len(number.partition(".")[2])
        if not any(abs(each - value) <= 0.5 / 10**places for each in known):
            return str(number)
    return None
