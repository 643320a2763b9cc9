"""The formats of the text that a Python script reads: which one it is, and how to show it."""
