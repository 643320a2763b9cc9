"""The chat client, the model catalog and the embedded engine."""
