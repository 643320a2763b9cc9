"""Requirements in, a script that was really run out. Start at graph.py, and then nodes.py.

request/     what the evaluator settles: the interface, the rules, and whether a query will do
drafting/    the generator's batches of candidates, and what code writes or mends in them
ranking/     the verifier's checks on each candidate, and its choice among those that pass
probes/      further inputs, made by varying the user's
delivery/    what is added to the chosen script, and what the user is told of it
strategies.py has all that differs between a small model and a strong one.
"""
