"""Users' files, for every machine.

files.py and sources.py get their bytes and text, and input_files.py copies them for a sandbox.
tables/ turns them into one SQLite database. texts/ tells the format of what a script reads.
"""
