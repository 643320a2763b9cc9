"""The kinds of check. Each implements `Check`, in agent/core/checks.py."""
