"""The command line. Heavy imports stay inside commands, so that --help is quick."""

import sys

from agent import _NO_WINDOWS

# Before any import that would fail for want of a Unix module.
if sys.platform == "win32":
    print(f"error: {_NO_WINDOWS}", file=sys.stderr)
    sys.exit(2)
