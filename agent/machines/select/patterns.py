"""A selector as data, and the cutting of it down to what it needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from agent.machines.select.marks import LANDMARKS, MEANINGFUL, frailty
from agent.machines.select.page import Page


@dataclass(frozen=True)
class Step:
    level: int  # how far above the first example it is
    tag: str
    marks: tuple[str, ...] = ()
    is_parent: bool = False  # of the step before, and not just any ancestor

    @property
    def name(self) -> str | None:
        return next((mark for mark in self.marks if frailty(mark) == MEANINGFUL), None)


# The selected element first, then its ancestors.
Pattern = tuple[Step, ...]


def css(pattern: Pattern) -> str:
    written = ""
    for step in pattern:
        joint = " > " if step.is_parent else " "
        written = (step.tag + "".join(step.marks) or "*") + (joint + written if written else "")
    return written


def with_mark(pattern: Pattern, level: int, tag: str, mark: str) -> Pattern:
    """Adds the step, if the pattern has none at that level."""
    steps = {step.level: step for step in pattern}
    step = steps.get(level, Step(level, tag))
    steps[level] = replace(step, marks=(*step.marks, mark))
    return tuple(steps[each] for each in sorted(steps))


def shortened(page: Page, pattern: Pattern) -> Pattern:
    """Drops all that changes no match, the frailest first, but keeps the nearest good name."""
    count = len(page.match(css(pattern)))
    for level, part in _parts_to_try(pattern):
        looser = _without(pattern, level, part)
        # A looser pattern can only match more, so the same count means the same elements.
        if looser != pattern and len(page.match(css(looser))) == count:
            pattern = looser
    return pattern


def _parts_to_try(pattern: Pattern) -> Iterator[tuple[int, str]]:
    named = [step for step in pattern if step.name] or [s for s in pattern if s.tag in LANDMARKS]
    kept = named[0] if named else pattern[0]
    inwards = pattern[::-1]
    marks = [(step.level, mark) for step in inwards for mark in step.marks[::-1]]
    frail = [each for each in marks if frailty(each[1]) > MEANINGFUL]
    yield from sorted(frail, key=lambda each: -frailty(each[1]))
    for step in sorted(inwards[:-1], key=lambda step: step.name is not None):
        if step is not kept:
            yield step.level, "step"
    yield from (each for each in marks if each not in frail and each != (kept.level, kept.name))
    yield from ((step.level, part) for step in inwards for part in ("tag", ">"))


def _without(pattern: Pattern, level: int, part: str) -> Pattern:
    steps = list(pattern)
    at = next((n for n, step in enumerate(steps) if step.level == level), None)
    if at is None:
        return pattern
    step = steps[at]
    if part == "step":
        steps[at : at + 2] = [replace(outer, is_parent=False) for outer in steps[at + 1 : at + 2]]
    elif part == "tag":
        steps[at] = replace(step, tag="") if step.name else step
    elif part == ">":
        steps[at] = replace(step, is_parent=False)
    else:
        steps[at] = replace(step, marks=tuple(mark for mark in step.marks if mark != part))
    return tuple(steps)
