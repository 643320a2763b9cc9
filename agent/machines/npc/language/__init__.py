"""text.py tells the language and normalises, korean.py inflects, and lexicon.py lists words."""
