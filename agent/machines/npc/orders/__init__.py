"""Turns an order into the actions that the game declares in world.py.

exact.py reads a line with no model, if it can account for every word. Otherwise the model restates
it as plain commands (restating.py), references.py fills in their pronouns, and matching.py finds
each one's action. summary.py puts the result into words.

vocabulary.py finds a world's names in a line. verbs.py and mentions.py draw hints from that.
"""
