"""Users' files, for every machine.

files.py reads a small file whole, such as a script, and input_files.py reads samples for a sandbox.
sources.py holds data of any size or encoding, folders.py finds it in folders, and reading.py has
the user's options for it. destinations.py keeps a command from reading what it will overwrite, and
secrets.py finds keys and passwords. tables/ turns sources into one SQLite database, and texts/
detects the format of what a script reads.
"""
