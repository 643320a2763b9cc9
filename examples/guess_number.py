"""A guessing game. `announce` is out of reach until a guess is right, so the model cannot bluff.

agentsm run examples/guess_number.py
"""

import random

from pydantic import BaseModel, Field

from agent import WorkflowAgentBuilder


class Game(BaseModel):
    secret: int = Field(default_factory=lambda: random.randint(1, 20))
    possible: set[int] = set(range(1, 21))
    guesses: int = 0


def guess(number: int, game: Game):
    """Guess the secret number.

    Parameters
    ----------
    number : int
        A number that is still possible.
    """
    game.guesses += 1
    if number == game.secret:
        return "Right! Now announce it.", "FOUND"
    too_low = number < game.secret
    game.possible = {n for n in game.possible if (n > number if too_low else n < number)}
    return f"Too {'low' if too_low else 'high'}. Still possible: {sorted(game.possible)}.", "INIT"


def announce(game: Game):
    """End the game."""
    return f"It was {game.secret}, found at guess {game.guesses}.", "DONE"


builder = (
    WorkflowAgentBuilder()
    .with_data(Game)
    .add_system_message("Find the secret number, from 1 to 20.")
    .add_state_and_transitions("INIT", {guess})
    .add_state_and_transitions("FOUND", {announce})
    .add_end_state("DONE")
)

if __name__ == "__main__":
    builder.build().run(print)
