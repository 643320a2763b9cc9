"""Times `retry --schema` outside the model, for a document and one ten times as long.

The model is a stand-in that reads the rows off its prompt, so this says nothing of quality.
"""

import json
import re
import time

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

import agentsm

ROWS = 1000
ROWS_IN_A_REPLY = 100
SCHEMAS = {"a list": "[name, price float]", "a record": "seller, total float"}


class Reader(BaseChatModel):
    @property
    def _llm_type(self):
        return "reader"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        prompt, reason = messages[-1].content, "stop"
        if '"seller"' in prompt[-200:]:
            answer = {"seller": "Birch", "total": 1.5}
        elif prompt.count("\n") > ROWS_IN_A_REPLY:
            answer, reason = {}, "length"
        else:
            rows = re.findall(r"(Part \d+)  \d  (\S+)", prompt)
            answer = {"answer": [{"name": name, "price": float(price)} for name, price in rows]}
        message = AIMessage(json.dumps(answer), response_metadata={"finish_reason": reason})
        return ChatResult(generations=[ChatGeneration(message=message)])


def seconds(rows, schema):
    lines = (f"Part {n}  {n % 9}  {n % 700}.{n % 97:02}\n" for n in range(rows))
    text = f"Birch\n{''.join(lines)}Total: $1.50 on 3 March 2025\n"
    started = time.process_time()
    outcome = agentsm.retry("Read it", input=text, schema=schema, model=Reader(), log=False)
    assert outcome.exit_code == 0, outcome.error
    return time.process_time() - started


def main():
    for kind, schema in SCHEMAS.items():
        seconds(10, schema)
        small, large = (min(seconds(rows, schema) for _ in range(3)) for rows in (ROWS, 10 * ROWS))
        print(
            f"{kind}: {small:.2f} s, and {large:.2f} s for ten times the rows: {large / small:.1f}×"
        )


if __name__ == "__main__":
    main()
