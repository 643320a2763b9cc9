"""Candidates. batches.py draws them as queries, as whole scripts, or as edits of a near miss.

prompts.py plans a batch of whole scripts, from opening.py, recipes.py and renaming.py. mends.py,
usage_check.py and quotations.py then correct each reply.
"""
