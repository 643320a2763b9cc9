"""Runs model-written code. docs/sandbox.md says what is stopped and what is not."""
