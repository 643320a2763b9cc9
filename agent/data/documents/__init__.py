"""Users' documents: reading.py turns a file into a Document, and values/ finds what it states."""
