"""The command line. Heavy imports stay inside commands, so that --help is quick.

main.py lists the commands, and commands/ has a module for each. options.py declares the flags that
they share, and inputs.py reads their files and stdin. run_command.py takes one run to its output
and exit code, and run_batch.py takes many. ui/ has all that is shown or asked.
"""

import sys

from agent import _NO_WINDOWS

# Before any import that would fail for want of a Unix module.
if sys.platform == "win32":
    print(f"error: {_NO_WINDOWS}", file=sys.stderr)
    sys.exit(2)
