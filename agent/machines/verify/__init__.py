"""Checks a script that exists, with no model."""
