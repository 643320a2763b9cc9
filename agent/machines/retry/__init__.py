"""Execute, verify, correct. Start at graph.py, and then nodes.py.

methods/     the ways to do a task. One is picked at the start, and it both solves and verifies
documents/   the text of a mail or a page, and the schema that is to be filled from it
"""
