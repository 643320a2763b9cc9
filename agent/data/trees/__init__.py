"""Trees of files, before and after a script has run.

scanning.py lists a tree, and copying.py copies its entries. view.py builds a private one for a
script. comparing.py finds what became of each entry, and losses.py the files that others destroyed,
with the help of conversions.py.
"""
