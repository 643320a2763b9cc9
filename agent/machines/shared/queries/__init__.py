"""A model's SQL on the user's tables, for retry and generate.

sampling.py asks for queries. mends.py corrects what can be known from the tables, and faults.py
finds what shows a query to be wrong. running.py runs them, through harness.py in the sandbox.
neighbours.py makes the queries that are one edit away, and report.py says what a query read.
All but the first work on the syntax tree of query.py.
"""
