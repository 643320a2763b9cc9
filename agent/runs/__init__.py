"""Wires a graph to a model and a sandbox, and runs it."""
