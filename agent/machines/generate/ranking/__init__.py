"""checks.py gives each candidate a verdict, and choice.py picks one. Neither asks a model.

hard_coding.py, lookups.py and csv_width.py find faults by further runs. tie_break.py compares the
candidates that pass.
"""
