"""Renders the Jinja templates in prompts/ to chat messages."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.core.errors import UsageError
from agent.core.protocols import Message
from agent.core.text import clip, one_line

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def shipped_prompts() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "prompts" if (package / "prompts").is_dir() else package.parent / "prompts"


def _template_names(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.jinja")}


@cache
def _environment(folders: tuple[Path, ...]) -> "Environment":
    """Shared between runs, so that a template is compiled again only when its file changes."""
    from jinja2 import FileSystemLoader, StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(
        loader=FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["clip"] = clip
    environment.filters["literal"] = repr
    environment.filters["json"] = partial(json.dumps, ensure_ascii=False)
    return environment


class Templates:
    def __init__(
        self, overrides: Path | None = None, own: Path | None = None, **common: Any
    ) -> None:
        """`own` has the templates of a machine from another package. All get `common`."""
        self._common = common
        self._folders = [shipped_prompts(), *filter(None, [own])]
        if overrides is not None:
            overrides = overrides.expanduser().absolute()
            names = (name for folder in self._folders for name in _template_names(folder))
            if not any((overrides / name).is_file() for name in names):
                raise UsageError(
                    f"--prompts {overrides} overrides nothing; lay it out like {self._folders[0]}"
                )
            self._folders.insert(0, overrides)

    def render(self, name: str, /, **values: Any) -> list[Message]:
        """Roles come from `{% call user() %}` blocks, so no value can start a message."""
        from jinja2 import TemplateError

        messages: list[Message] = []

        def block_for(role: Any) -> Callable[..., str]:
            def add(caller: Callable[[], str]) -> str:
                text = caller().encode("utf-8", "replace").decode()
                # An opening may end in a blank line, to have the reply go on at the start of one.
                trimmed = text.lstrip().removesuffix("\n") if role == "opening" else text.strip()
                messages.append((role, trimmed))
                return ""

            return add

        blocks = {role: block_for(role) for role in ("system", "user", "assistant", "opening")}
        try:
            template = _environment(tuple(self._folders)).get_template(f"{name}.jinja")
            loose_text = template.render(self._common | values | blocks).strip()
        except (TemplateError, UnicodeError) as error:
            raise UsageError(
                f"cannot render the prompt {name}.jinja: {one_line(str(error))}; "
                f"its variables are {', '.join(values)}"
            ) from error
        if loose_text:
            blocks["user"](lambda: loose_text)
        return messages
