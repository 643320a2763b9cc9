"""Tasks with hidden cases, and their scoring, for `agentsm bench`.

tasks      loads them, ours from data/, and says whether an answer is right
questions  does that for questions on tables
scoring    runs a task as a user would, and adds up the scores
unchecked  the single unchecked reply that agentsm is compared with on tables
"""
