"""Runs a machine: its settings, prompts, budget, record and resuming."""
