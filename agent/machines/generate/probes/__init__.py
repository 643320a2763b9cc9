"""Further inputs, made by varying the user's. Nobody knows their right outputs.

data.py finds what a script reads, and on_data.py varies that. on_values.py varies arguments, and
the calls that asserts.py finds in a test. calls.py runs those.
"""
