"""recall.py picks the lore (lore.py) and old turns that a line is about, by way of search.py.

saves.py is the form in which a game keeps a session.
"""
