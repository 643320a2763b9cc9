"""What a character does and knows only under a condition. Code decides all of it, never the model.

conditions.py tests the facts, rules.py has the rules and secrets that hold conditions, and
deciding.py takes a line's orders past the rules and the bounds of their numbers.
"""
