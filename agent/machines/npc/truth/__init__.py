"""Holds a reply to what the game says is so.

checking.py has what a turn knows, and checks a sentence's numbers and names against it. topics.py
finds the facts that some words are about, and deeds.py what the character says that it did.
"""
