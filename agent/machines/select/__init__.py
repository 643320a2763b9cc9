"""Finds a CSS selector from example texts. It is a workflow machine."""
