"""Scripted stand-ins for a model. Unless told otherwise, they approve of everything."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jinja2 import Environment, FileSystemLoader
from jinja2.meta import find_referenced_templates
from jinja2.nodes import TemplateData
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from agent.core.machine import Job
from agent.core.settings import Settings
from agent.machines.registry import load_machine
from agent.runtime.runner import Runner
from tests import ROOT

DOUBLE = "import sys\nprint(int(sys.argv[1]) * 2)\n"
TRIPLE = "import sys\nprint(int(sys.argv[1]) * 3)\n"

# The code under test may swallow an exception, so conftest.py fails a test that adds to this.
UNKNOWN_PROMPTS = []
# Each role's default reply, and the templates that ask for it.
_ROLES = {
    "evaluator": ('{"verdict": "clear"}', "generate/evaluator"),
    "interface": (
        '{"usage": "script.py N", "runs": [{"args": "4"}, {"args": "21"}]}',
        "generate/evaluator_interface",
    ),
    "generator": (f"```python\n{DOUBLE}```", "generate/generator"),
    "inputs": ("sys.argv[1:] = ['4']", "generate/evaluator_inputs"),
    "rules": ('{"tests": []}', "generate/evaluator_rules"),
    "route": ('{"kind": "question"}', "queries/route"),
    "query": ("no query was scripted", "queries/query"),
    "judge": ('{"verdict": "success"}', "generate/verifier", "retry/verify_result"),
    "rewriter": ("REWRITTEN requirements", "generate/rewriter"),
    "method": ('{"method": "text"}', "retry/execute_task"),
    "needs": ('{"needs": "nothing"}', "retry/needs_data"),
    "program": ("```python\nprint(42)\n```", "retry/execute_task_program"),
    "json": ("no JSON was scripted", "retry/execute_task_json", "retry/read_again"),
    "text": ("Paris", "retry/execute_task_text"),
    "call": ("no call was scripted", "workflow/choose_call"),
    "routing": ('{"task": "DIALOGUE"}', "npc/classify_task"),
    "order": ('{"action": null, "target": null}', "npc/generate_action"),
    "restate": ('{"meaning": "do something", "kind": "command"}', "npc/restate"),
    "choice": ('{"action": "none"}', "npc/choose_action"),
    "guess": ("talk", "npc/guess_order"),
    "compare": ('{"answer": "same"}', "npc/compare"),
    "parameters": ("no parameters were scripted", "npc/fill_parameters"),
    "intents": ("none", "npc/hear_intents"),
    "emotion": ("no emotion was scripted", "npc/choose_emotion"),
    "dialogue": ("I am well. And you?", "npc/generate_dialogue.en"),
    "korean": ("괜찮아. 너는?", "npc/generate_dialogue.ko"),
    "baseline": ("OK", "opinion", "rewrite"),  # in benchmarks/prompts
}
_TEMPLATES = Environment(loader=FileSystemLoader([ROOT / "prompts", ROOT / "benchmarks/prompts"]))
_SHORTEST_PHRASE = 20  # characters; a shorter one could be in any prompt


@cache
def _phrases(file):
    """The lines of fixed text in a template: its own, and with them those that it includes."""
    tree = _TEMPLATES.parse(_TEMPLATES.loader.get_source(_TEMPLATES, file)[0])
    lines = (line.strip() for text in tree.find_all(TemplateData) for line in text.data.split("\n"))
    own = {line for line in lines if len(line) >= _SHORTEST_PHRASE}
    included = (_phrases(each)[1] for each in find_referenced_templates(tree) if each)
    return own, sorted(own.union(*included), key=lambda line: (-len(line), line))


def _fit(name, prompt, last_message):
    """How many characters a template accounts for, and whether it wrote the last message itself.

    The second tells apart two templates that include the same worked examples.
    """
    own, phrases = _phrases(f"{name}.jinja")
    rest = prompt
    for phrase in phrases:
        rest = rest.replace(phrase, "")
    return len(prompt) - len(rest), any(phrase in last_message for phrase in own)


def role_of(texts):
    """The role of the template that wrote these messages, or None.

    A request does not carry its template's name, and may come from another process. So this reads
    the templates, and takes the one that fits best; of two, the first.
    """
    prompt = "\n".join(texts)
    if prompt == "Say OK.":  # the benchmark's warm-up, which has no template
        return "baseline"
    fits = {
        role: max(_fit(name, prompt, texts[-1]) for name in names)
        for role, (_, *names) in _ROLES.items()
    }
    best = max(fits, key=fits.get)
    return best if fits[best][0] else None


def role_in(body):
    """Of a request to ScriptedServer."""
    return role_of([message["content"] for message in body["messages"]])


def fenced(*sources):
    return [f"```python\n{source.rstrip()}\n```" for source in sources]


def call(name, **arguments):
    return json.dumps({"call": {"name": name, "arguments": arguments}})


def agentsm(*arguments, env=None, **options):
    """Runs the command line in a process of its own."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [sys.executable, "-m", "agent", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | (env or {}),
        **options,
    )


@contextmanager
def serving(*flags):
    """The URL of an `agentsm serve` on a free loopback port."""
    command = [sys.executable, "-m", "agent", "serve", "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("listening on"))
            yield line.split()[2].rstrip(";")
        finally:
            process.kill()


def perform(name, fields, chat=None, local=None, **settings):
    """Runs a machine of the registry in this process."""
    machine = load_machine(name)
    job = Job(machine, machine.Input.model_validate(fields))
    return Runner(Settings(**{"model_object": chat} | settings), local, job=job).perform()


class Script:
    """Replies by role, in order. The last one repeats."""

    def __init__(self, **replies):
        self.replies = {}
        self.prompts = {role: [] for role in _ROLES}
        self._lock = threading.Lock()
        self.set(**replies)

    def set(self, **replies):
        for role, given in replies.items():
            self.replies[role] = list(given) if isinstance(given, list) else [given]

    def answer(self, texts):
        role = role_of(texts)
        if role is None:
            UNKNOWN_PROMPTS.append(texts[0])
            raise LookupError("no reply is scripted for this prompt")
        with self._lock:
            self.prompts[role].append("\n".join(texts))
            queue = self.replies.get(role, [_ROLES[role][0]])
            return queue.pop(0) if len(queue) > 1 else queue[0]


class ScriptedModel(BaseChatModel):
    script: Script

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        reply = self.script.answer([message.content for message in messages])
        return ChatResult(generations=[ChatGeneration(message=AIMessage(reply))])


def scripted(**replies):
    return ScriptedModel(script=Script(**replies))


@dataclass
class Http:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def choice(content, finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return Http(
        200,
        {
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        },
    )


def error(status, message, headers=None, **fields):
    return Http(status, {"error": {"message": message, **fields}}, headers or {})


class _BusyServer(ThreadingHTTPServer):
    request_queue_size = 256


class Loopback:
    """An HTTP server that gives each request to `respond`."""

    def __enter__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                owner.respond(self)

            do_POST = do_HEAD = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self.closing = threading.Event()
        self._server = _BusyServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @staticmethod
    def send(handler, status, data, headers):
        handler.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        if handler.command != "HEAD":
            handler.wfile.write(data)


class ScriptedServer(Loopback, Script):
    """A reply is text, Http, or an iterator of pieces to stream.

    `intercept` sees each request's body first, and may answer it."""

    def __init__(self):
        Script.__init__(self)
        self.bodies = []
        self.keys = []
        self.intercept = lambda body: None
        self.client_left = threading.Event()

    @property
    def url(self):
        return f"{self.origin}/v1"

    def respond(self, handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        self.bodies.append(body)
        self.keys.append(handler.headers["Authorization"])
        reply = self.intercept(body) or self.answer([m["content"] for m in body["messages"]])
        if self.closing.is_set():
            return
        if body.get("stream") and not isinstance(reply, Http):
            self.stream(handler, re.findall(r"\s*\S+", reply) if isinstance(reply, str) else reply)
            return
        reply = choice(reply) if isinstance(reply, str) else reply
        headers = {"Content-Type": "application/json", **reply.headers}
        self.send(handler, reply.status, json.dumps(reply.body).encode(), headers)

    def stream(self, handler, pieces):
        def send(text, finish_reason=None):
            chosen = {"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}
            handler.wfile.write(f"data: {json.dumps({'choices': [chosen]})}\n\n".encode())

        handler.send_response(200)
        handler.send_header("Content-Type", "text/event-stream")
        handler.end_headers()
        try:
            for piece in pieces:
                if piece is None:  # the connection breaks
                    return
                if isinstance(piece, tuple):  # another finish_reason
                    send("", *piece)
                    return
                send(piece)
            send("", "stop")
        except OSError:
            self.client_left.set()
