"""What one search knows: the page, the user's texts, and the selector so far."""

from collections.abc import Callable, Sequence
from functools import cached_property

from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.machines.select.examples import examples_by_kind
from agent.machines.select.exclusion import narrowed, strangers
from agent.machines.select.kinds import pattern_of
from agent.machines.select.locating import attribute_of, locate, squeezed
from agent.machines.select.page import Node, Page, ids, lineage
from agent.machines.select.patterns import Pattern, css, shortened

MAX_TEXTS = 100
MAX_CHARACTERS = 10_000


class Search:
    def __init__(
        self,
        source: bytes | str,
        want: Sequence[str],
        exclude: Sequence[str],
        tick: Callable[[], object] = lambda: None,
    ) -> None:
        check_texts(want, exclude)
        self.page = Page(source, tick)
        self.attribute = attribute_of(self.page, want)
        located = locate(self.page, [*want, *exclude], self.attribute)
        self.wanted, self.excluded = located[: len(want)], located[len(want) :]
        self.selector: str | None = None

    @cached_property
    def kinds(self) -> list[list[Node]]:
        return examples_by_kind(self.page, self.wanted)

    @cached_property
    def unwanted(self) -> dict[int, str]:
        """Each element that shows an excluded text, with that text."""
        return {
            node.mem_id: each.text
            for each in self.excluded
            for place in each.places
            for node in [*lineage(place[0]), *place[0].css("*")]
        }

    @cached_property
    def patterns(self) -> list[Pattern]:
        return [self.pattern_for(examples) for examples in self.kinds]

    @property
    def derived(self) -> str:
        """The selector that code proposes. It is not validated."""
        return ", ".join(dict.fromkeys(map(css, self.patterns)))

    def pattern_for(self, examples: list[Node]) -> Pattern:
        return derive(self.page, examples, {*self.unwanted})

    def texts(self, selector: str) -> list[str]:
        return self.page.texts(self.page.match(selector), self.attribute)

    def examples_of(self, selector: str) -> list[Node]:
        """For each text, the match that has it. The selector has been validated."""
        matched = ids(self.page.match(selector))
        meant = ids(node for kind in self.kinds for node in kind)
        examples = []
        for wanted in self.wanted:
            places = sorted(wanted.whole + wanted.part, key=lambda p: meant.isdisjoint(ids(p)))
            examples.append(next(n for place in places for n in place if n.mem_id in matched))
        return examples


def derive(page: Page, examples: list[Node], unwanted: set[int]) -> Pattern:
    pattern = pattern_of(examples)
    look_alikes = strangers(page, pattern, examples)
    pattern = narrowed(page, pattern, examples, look_alikes, with_their_like=False)
    return shortened(page, narrowed(page, pattern, examples, unwanted, with_their_like=True))


def check_texts(want: Sequence[str], exclude: Sequence[str]) -> None:
    if not want:
        raise UsageError("no example given; add --want TEXT, or --field NAME=TEXT")
    texts = [*want, *exclude]
    if len(texts) > MAX_TEXTS or max(map(len, texts)) > MAX_CHARACTERS:
        raise UsageError(
            f"the limit is {MAX_TEXTS} texts of {MAX_CHARACTERS:,} characters; pass less"
        )
    if not all(map(squeezed, texts)):
        raise UsageError("a --want, --not or --field is empty; give it the text of an element")
    for text in want:
        if squeezed(text) in map(squeezed, exclude):
            raise UsageError(f"{one_line(text, 100)!r} is both wanted and excluded; drop one")
