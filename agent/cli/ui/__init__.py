"""What the terminal shows and asks.

output.py writes results, display.py and batch_progress.py show progress on stderr, and questions.py
asks the user. chat.py is npc's conversation, and run_report.py is the text of `runs show`.
"""
