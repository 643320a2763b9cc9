"""Tables, from users' files to one SQLite database, and from a query back to a script.

grids.py finds a file's tables, columns.py settles their headers and types, and database.py loads
them, with the joins of joins.py. profile.py tells a model what they hold. script.py writes a
script from what was settled, out of the same functions that loaded them, in standalone/.
"""
