"""Runs a script on a private view of real files, and carries out what it did if the user says yes.

machine.py has the two machines, `apply` and `undo`. naming.py finds the files that a command line
names, rehearsing.py runs the script, planning.py turns what it did into steps, and describing.py
puts those as the user reads them. undoing.py plans an undo. Both end in committing.py, which has
agent/data/changes carry them out.
"""
