"""Answers talk: prompt.py lays out the turns, reply.py asks the model, and speech.py checks.

intents.py hears what the game listens for.
"""
