"""The formats of the text that a Python script reads.

formats.py has a class for each, detection.py picks one, and previews.py shortens long values.
"""
