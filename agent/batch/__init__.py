"""Many requests from one file: `lines` reads them, `ordering` runs them, `results` writes them.

A line is performed in this process by `local`, or goes through `queue` to a `worker`.
Both use `resuming` to go on with a run that an earlier process began.
For `retry --each`, `files` makes the lines, and `spreadsheets` may lay out the results.
"""
