"""A loopback server that speaks each provider's API, as its client package's source describes."""

import json
from dataclasses import dataclass

from tests.scripted import Loopback, Script

# The top-level parameters that each API defines, of those that a client might send.
DEFINED = {
    "chat": "model messages stream stream_options temperature seed max_completion_tokens"
    " response_format",
    "responses": "model input stream temperature max_output_tokens text include",
    "anthropic": "model messages system stream temperature max_tokens output_config",
    "gemini": "contents systemInstruction generationConfig safetySettings",
    "ollama": "model messages stream format options tools",
}
# For a whole reply, one that is cut off, and one that is refused.
ENDINGS = {
    "chat": ("stop", "length", "content_filter"),
    "responses": (None, "max_output_tokens", "content_filter"),
    "anthropic": ("end_turn", "max_tokens", "refusal"),
    "gemini": ("STOP", "MAX_TOKENS", "SAFETY"),
    "ollama": ("stop", "length", None),
}
TOO_LONG = {
    "chat": "This model's maximum context length is 4096 tokens. Yours resulted in 9000 tokens.",
    "responses": "Your input exceeds the context window of this model (9000 > 4096).",
    "anthropic": "prompt is too long: 9000 tokens > 4096 maximum",
    "gemini": "The input token count (9000) exceeds the maximum number of tokens allowed (4096).",
    "ollama": "the input length (9000) exceeds the context length (4096)",
}


@dataclass
class Seen:
    texts: list
    schema: object
    cap: object
    seed: object
    body: dict


def _text(content):
    parts = content.get("parts") if isinstance(content, dict) else content
    return parts if isinstance(parts, str) else "".join(part["text"] for part in parts)


def _dig(value, *path):
    for key in path:
        value = (value or {}).get(key)
    return value


def _seen(api, body):
    if api == "gemini":
        config = body.get("generationConfig", {})
        texts = [*map(_text, filter(None, [body.get("systemInstruction"), *body["contents"]]))]
        given = (config.get(name) for name in ("responseJsonSchema", "maxOutputTokens", "seed"))
        return Seen(texts, *given, body)
    contents = [body.get("system"), *(m["content"] for m in body.get("messages") or body["input"])]
    paths = {
        "chat": ("response_format json_schema schema", "max_completion_tokens", "seed"),
        "responses": ("text format schema", "max_output_tokens", "seed"),
        "anthropic": ("output_config format schema", "max_tokens", "seed"),
        "ollama": ("format", "options num_predict", "options seed"),
    }[api]
    texts = [_text(each) for each in contents if each]
    return Seen(texts, *(_dig(body, *path.split()) for path in paths), body)


def _chat(text, ending, streams):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    said = {"role": "assistant", "content": text}
    last = {"index": 0, "delta" if streams else "message": said, "finish_reason": ending}
    return [(None, {"id": "1", "model": "m", "choices": [last], "usage": usage})]


def _responses(text, ending, streams):
    part = {"type": "output_text", "text": text, "annotations": []}
    status = "incomplete" if ending else "completed"
    item = {"type": "message", "id": "m", "role": "assistant", "status": status, "content": [part]}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    whole = {"id": "r", "object": "response", "created_at": 1, "model": "m", "status": status}
    whole |= {"output": [item], "usage": usage, "incomplete_details": ending and {"reason": ending}}
    if not streams:
        return [(None, whole)]
    delta = {"item_id": "m", "output_index": 0, "content_index": 0, "delta": text}
    events = {"response.output_text.delta": delta, f"response.{status}": {"response": whole}}
    return [(name, fields | {"type": name}) for name, fields in events.items()]


def _anthropic(text, ending, streams):
    usage = {"input_tokens": 10, "output_tokens": 5}
    whole = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    if not streams:
        return [
            (None, whole | {"content": [{"type": "text", "text": text}], "stop_reason": ending})
        ]
    events = {
        "message_start": {"message": whole | {"content": []}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": ending}, "usage": usage},
        "message_stop": {},
    }
    return [(name, fields | {"type": name}) for name, fields in events.items()]


def _gemini(text, ending, _):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": ending}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return [(None, {"candidates": [candidate], "usageMetadata": usage})]


def _ollama(text, ending, _):
    ended = {"done": True, "done_reason": ending, "prompt_eval_count": 10, "eval_count": 5}
    return [(None, {"model": "m", "message": {"role": "assistant", "content": text}} | ended)]


_REPLIES = {f.__name__[1:]: f for f in (_chat, _responses, _anthropic, _gemini, _ollama)}


class Provider(Loopback, Script):
    """`failures` are answered first, each a status and a message."""

    def __init__(self, api):
        Script.__init__(self)
        self.api, self.seen, self.failures, self.ending = api, [], [], ENDINGS[api][0]
        self.refusal = lambda seen: None  # may give the message of a 400

    def respond(self, handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        self.seen.append(seen := _seen(self.api, body))
        assert body.keys() <= {*DEFINED[self.api].split()}, body.keys()
        if message := self.refusal(seen):
            self.failures.append((400, message))
        if self.failures:
            status, message = self.failures.pop(0)
            error = {"message": message, "code": status, "status": "ERROR", "type": "error"}
            data = json.dumps({"error": message if self.api == "ollama" else error})
            return self.send(handler, status, data.encode(), {"Content-Type": "application/json"})
        streams = self.api != "ollama" and (body.get("stream") or "stream" in handler.path)
        events = _REPLIES[self.api](self.answer(seen.texts), self.ending, streams)
        lines = (f"event: {n}\n" * bool(n) + f"data: {json.dumps(e)}\n\n" for n, e in events)
        data = "".join(lines) if streams else json.dumps(events[0][1])
        kind = "text/event-stream" if streams else "application/json"
        return self.send(handler, 200, data.encode(), {"Content-Type": kind})
