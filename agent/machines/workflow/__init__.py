"""Machines whose state decides which functions the model may call."""
