"""Compares the items of an answer's lists with the lines of the document."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from agent.checks.placing import Leaf, Path, lists_of
from agent.checks.schema import field_of, name_of
from agent.core.text import one_line, readable_json
from agent.data.documents.values import Values

Item = list[Leaf]


def list_faults(leaves: list[Leaf], values: Values) -> list[str]:
    """For an answer whose values were all found."""
    return [
        fault
        for path, items in lists_of(leaves).items()
        for fault in (*_repeated(path, items, values), *_mixed_up(items, values))
    ]


def named_lines(lines: Iterable[int]) -> str:
    numbers = sorted(set(lines))
    more = f" and {len(numbers) - 12} more" if len(numbers) > 12 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:12]))}{more}"


def _repeated(path: Path, items: list[Item], values: Values) -> Iterator[str]:
    """An item may be there as often as the document has it."""
    alike: dict[object, list[Item]] = defaultdict(list)
    for item in items:
        alike[tuple((leaf.field, leaf.value) for leaf in item)].append(item)
    # A value that different items share, such as a heading, may stand once for all of them.
    kinds = Counter((leaf.field, leaf.value) for same in alike.values() for leaf in same[0])
    lines = []
    for same in alike.values():
        own = [leaf for leaf in same[0] if kinds[leaf.field, leaf.value] == 1] or same[0]
        if len(same) > len((rarest := min(own, key=lambda leaf: len(leaf.places))).places):
            lines.append(line_of(rarest, values))
    if lines:
        yield f"{name_of(path)} lists {named_lines(lines)} more than once"


def _mixed_up(items: list[Item], values: Values) -> Iterator[str]:
    """Where items have a line each, none has a value from the line of another."""
    lines = [Counter(line_of(leaf, values) for leaf in item) for item in items]
    if 2 * sum(len(each) == 1 < each.total() for each in lines) < len(items):
        return
    owners: dict[int, list[Item]] = defaultdict(list)
    for item, counts in zip(items, lines, strict=True):
        owners[counts.most_common(1)[0][0]].append(item)
    for item, counts in zip(items, lines, strict=True):
        own = counts.most_common(1)[0][0]
        for leaf in item:
            if (line := line_of(leaf, values)) == own:
                continue
            others = [each for other in owners.get(line, ()) for each in other]
            # A text may be a heading that several rows share. An amount is one row's.
            is_shared = not isinstance(leaf.value, float) and any(
                (each.field, each.value) == (leaf.field, leaf.value) for each in others
            )
            if others and not is_shared:
                yield (
                    f"{name_of(leaf.path)}: {one_line(readable_json(leaf.value), 60)} is on line "
                    f"{line}, which is another item's, and not on line {own}"
                )


def unlisted_lines(leaves: list[Leaf], values: Values) -> dict[Path, list[int]]:
    """For each list, the lines that look like its items and gave no value. They may be skipped."""
    used = {
        line
        for leaf in leaves
        if leaf.place
        for line in range(values.line_at(leaf.place.start), values.line_at(leaf.place.end - 1) + 1)
    }
    by_field: dict[Path, list[Item]] = defaultdict(list)
    for path, items in lists_of(leaves).items():
        by_field[field_of(path)] += items
    unlisted = {path: _like(items, used, values) for path, items in by_field.items()}
    return {path: lines for path, lines in unlisted.items() if lines}


def _like(items: list[Item], used: set[int], values: Values) -> list[int]:
    listed = {line_of(leaf, values) for item in items for leaf in item}
    shapes = {_shape(line, values) for line in listed}
    every = range(1, len(values.line_starts) + 1)
    alike = {line for line in every if line not in used and _shape(line, values) in shapes}
    if (total := _line_of_the_sum(items, max(listed), values)) is not None:
        return sorted(
            line for line in alike if min(listed) < line < total and not _is_bare(line, values)
        )
    # Lines with no amount or date in them look alike, so they count only next to the list.
    found = {line for line in alike if not _is_bare(line, values)}
    for order, step in ((every, -1), (every[::-1], 1)):
        for line in order:
            if line in alike and (line + step in listed or line + step in found):
                found.add(line)
    if any(not isinstance(leaf.value, str) for leaf in items[0]):  # a skipped one has a number too
        return sorted(line for line in found if any(_shape(line, values)[1:]))
    return sorted(found)


def _line_of_the_sum(items: list[Item], last: int, values: Values) -> int | None:
    """A sum below the items, which the document itself shows, says that no amount is missing."""
    amounts: dict[Path, list[Decimal]] = defaultdict(list)
    for leaf in (leaf for item in items for leaf in item if isinstance(leaf.value, float)):
        amounts[leaf.field].append(Decimal(str(leaf.value)))
    sums = (float(sum(each)) for each in amounts.values() if len(each) > 1)
    lines = (values.line_at(place.start) for each in sums for place in values.find(each))
    return next((line for line in lines if last < line <= last + 3), None)


def _shape(line: int, values: Values) -> tuple[str, int, bool, int]:
    """How it starts; its counts of amounts and dates; and whether it has other numbers."""
    start, end, _ = values.line(line)
    text = values.text[start:end].strip()
    opening = ("a" if text[:1].isalnum() else text[:1]) + ":" * text.endswith(":")
    numbers = values.numbers[
        bisect_left(values.numbers, (start,)) : bisect_left(values.numbers, (end,))
    ]
    amounts = sum(each.has_decimals for each in numbers)
    dates = len(values.dates_at(values.line(line)))
    return opening, amounts, not amounts and bool(numbers), dates


def _is_bare(line: int, values: Values) -> bool:
    _, amounts, _, dates = _shape(line, values)
    return not (amounts or dates)


def line_of(leaf: Leaf, values: Values) -> int:
    assert leaf.place
    return values.line_at(leaf.place.start)
