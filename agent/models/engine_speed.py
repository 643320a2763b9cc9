"""Times an engine on the two kinds of work that a run gives it."""

import time
from dataclasses import dataclass

from agent.models.engine_client import EngineClient

_PROMPT = "".join(f"def add_{n}(value):\n    return value + {n}\n\n" for n in range(16))
_REPLY_TOKENS = 40


@dataclass(frozen=True)
class Speed:
    """In tokens a second."""

    prompt: float
    four_samples: float

    @property
    def attempt_seconds(self) -> float:
        """For a typical attempt: 300 new tokens of prompt, and four scripts of 100."""
        return 300 / self.prompt + 400 / self.four_samples


def measure_speed(client: EngineClient) -> Speed:
    began = time.perf_counter()
    read = client.post("completion", prompt=_PROMPT, n_predict=1, id_slot=0, cache_prompt=False)
    prompt = read["tokens_evaluated"] / (time.perf_counter() - began)
    began = time.perf_counter()
    options = {"n_predict": _REPLY_TOKENS, "n_cmpl": 4, "ignore_eos": True, "seed": 1}
    client.post("completion", prompt=_PROMPT, id_slot=0, **options)
    return Speed(prompt, 4 * _REPLY_TOKENS / (time.perf_counter() - began))
