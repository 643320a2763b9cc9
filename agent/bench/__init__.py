"""Tasks with hidden cases, and their scoring, for `agentsm bench`."""
