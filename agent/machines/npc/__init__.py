"""A game character. One run is one turn, and a player's line is either talk or an order.

machine.py recalls the session, runs graph.py over nodes.py and state.py, and remembers the turn.

    character/  who speaks, and the files that say so
    routing/    talk or order?                            for classify_task
    orders/     from an order to the game's actions       for generate_action
    dialogue/   from talk to a reply                      for generate_dialogue
    will/       the rules that an order must pass, and secrets
    truth/      the checks of a reply against the facts
    memory/     the lore and old turns that a line is about, and saves
    language/   English and Korean, with no knowledge of any game
"""
