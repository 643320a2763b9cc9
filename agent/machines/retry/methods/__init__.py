"""The ways to do a task. routing.py picks one, and method.py has what they share.

They are arithmetic.py (with expressions.py), tool.py (with commands.py), query.py, program.py,
extraction.py and text.py.
"""
