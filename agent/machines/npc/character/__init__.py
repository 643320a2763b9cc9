"""Who speaks. files.py reads a Character (character.py) from TOML or a Character Card.

book.py and macros.py follow the cards' specification. service.py holds the characters that a
process has loaded, with their world and lore. replies.py has the lines that need no model.
"""
