"""A guessing game. `announce` is out of reach until a guess is right, so the model cannot bluff.

agentsm run examples/guess_number.py
"""

import random

from agent import WorkflowAgentBuilder

secret = random.randint(1, 20)
possible = set(range(1, 21))
guesses = []


def guess(number: int):
    """Guess the secret number.

    Parameters
    ----------
    number : int
        A number that is still possible.
    """
    guesses.append(number)
    if number == secret:
        return "Right! Now announce it.", "FOUND"
    too_low = number < secret
    possible.intersection_update(range(number + 1, 21) if too_low else range(1, number))
    return f"Too {'low' if too_low else 'high'}. Still possible: {sorted(possible)}.", "INIT"


def announce():
    """End the game."""
    return f"It was {secret}, found at guess {len(guesses)}.", "DONE"


builder = (
    WorkflowAgentBuilder()
    .add_system_message("Find the secret number, from 1 to 20.")
    .add_state_and_transitions("INIT", {guess})
    .add_state_and_transitions("FOUND", {announce})
    .add_end_state("DONE")
)

if __name__ == "__main__":
    builder.build().run(print)
