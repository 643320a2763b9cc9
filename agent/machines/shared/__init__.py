"""What several machines share.

sampling.py draws Python candidates, and autofix.py mends them. choosing.py counts votes and asks
the judge. queries/ has SQL on the user's tables, and scripts/ the user's checks on a script.
"""
