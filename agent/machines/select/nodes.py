"""The four functions that code, or a model, may call. The model reads their docstrings."""

from agent.core.text import one_line
from agent.machines.select.locating import excerpt, locate
from agent.machines.select.state import Search
from agent.machines.select.validation import fault_of, whereabouts

MAX_SELECTOR = 2000


class Functions:
    def __init__(self, search: Search) -> None:
        self._search = search

    def focus(self, text: str) -> str:
        """Show the HTML around some plain words of the page."""
        return excerpt(locate(self._search.page, [text])[0].places[0][0])

    def select(self, selector: str) -> tuple[str, str]:
        """Try a CSS selector."""
        search = self._search
        selector = " ".join(selector.strip().splitlines())
        if len(selector) > MAX_SELECTOR:
            raise ValueError("That selector is too long.")
        matches = search.page.match_given(selector)
        search.selector = selector if matches else None
        if not matches:
            return f"It matches nothing. {whereabouts(search)}", "INIT"
        shown = ", ".join(repr(one_line(search.page.text(each), 40)) for each in matches[:5])
        more = ", …" if len(matches) > 5 else "."
        return f"It matches {len(matches)}: {shown}{more} Now validate it.", "SELECTED_NON_EMPTY"

    def validate(self) -> tuple[str, str]:
        """Check the last selector against the examples."""
        search = self._search
        assert search.selector is not None
        if fault := fault_of(search, search.selector):
            return f"{search.selector} is wrong: {fault}. {whereabouts(search)}", "INIT"
        return "It is right. Now call result.", "VALIDATED"

    def result(self) -> tuple[str, str]:
        """Finish, with the selector that was validated."""
        assert self._search.selector is not None
        return self._search.selector, "DONE"
