"""Changes to the user's files that can be taken back.

steps.py says what a change is, and records.py stores it. journal.py carries one out, or rolls it
back, and reversing.py works out the change that undoes another.
"""
