"""A script's PEP 723 header, from which `uv run` installs packages."""

import json
import re
from collections.abc import Sequence

# The pattern in the specification, which tools match wherever it stands.
_BLOCK = re.compile(r"(?m)^# /// script[ \t]*\n(?:^#(?: .*)?\n)*?^# ///[ \t]*$\n*")


def with_dependencies(source: str, requirements: Sequence[str]) -> str:
    """Any header that was there goes, since it may name a package that a model made up."""
    while (bare := _BLOCK.sub("", source)) != source:
        source = bare
    if not requirements:
        return source
    shebang = source[: source.find("\n") + 1] if source.startswith("#!") else ""
    header = f"# /// script\n# dependencies = {json.dumps(list(requirements))}\n# ///\n\n"
    return shebang + header + source.removeprefix(shebang)
