"""Turns an order into the actions that the game declares in world.py.

exact.py reads a line with no model, if it can account for every word. Otherwise the model restates
it as plain commands (restating.py), references.py fills in their pronouns, and matching.py finds
each one's action. parameters.py holds its numbers to the player's own, and trading.py turns a
customer's wish round. answering.py takes the result past the rules, and summary.py words it.

vocabulary.py finds a world's names in a line. verbs.py and mentions.py draw hints from that.
"""
