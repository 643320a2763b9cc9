"""Which embedded model a character gets, with stand-ins for the hub and the engines."""

import fcntl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from agent import npc, retry
from agent.core.protocols import Reply
from agent.models import downloads, embedded, languages
from agent.models.engine import Engine, stop_if_idle
from agent.models.hub import NotServedError

DEFAULT, KOREAN = "smollm3-3b-gguf", "qwen3-4b"


class Machine:
    def __init__(self):
        self.served, self.stored, self.loaded, self.fetched = {KOREAN}, {DEFAULT}, [], []

    def obtain(self, name, _):
        if (name := name or DEFAULT) not in self.stored:
            self.fetched.append(name)
            if name not in self.served:
                raise NotServedError("the hub does not serve it (HTTP 403); pick another")
            self.stored.add(name)
        return downloads.LocalModel(name, Path(name))

    def stored_path(self, entry):
        return Path(entry.name) if entry.name in self.stored else None

    @contextmanager
    def use_engine(self, model, *_):
        self.loaded += {model.name} - {*self.loaded}
        yield

    def engines(self):
        return [Engine("", "", name, 0, Path()) for name in self.loaded]


@pytest.fixture
def machine(monkeypatch):
    def sample(_, __, request, *___):
        return [Reply("괜찮아." if "역할" in request.messages[0][1] else "Fine.")]

    machine = Machine()
    for module, name, stand_in in [
        (downloads, "obtain", machine.obtain),
        (downloads, "stored_path", machine.stored_path),
        (embedded, "obtain", machine.obtain),
        (embedded, "use_engine", machine.use_engine),
        (embedded.EmbeddedExchange, "_sample", sample),
        (languages, "running_engines", machine.engines),
        (languages, "stop_if_idle", lambda engine: machine.loaded.remove(engine.model)),
    ]:
        monkeypatch.setattr(module, name, stand_in)
    return machine


def test_korean_talk_gets_its_model_and_one_engine_stays_loaded(machine):
    assert npc("문을 열어줘.").model is None and not machine.fetched
    for line, name in [("How are you?", DEFAULT), ("괜찮아?", KOREAN), ("How are you?", KOREAN)]:
        assert (npc(line).model, machine.loaded) == (f"local:{name}", [name])
    retry("Name a city.", max_attempts=1)
    assert machine.loaded == [DEFAULT] and machine.fetched == [KOREAN]


def test_a_named_model_is_kept(machine):
    assert npc("괜찮아?", model=f"local:{DEFAULT}").model == f"local:{DEFAULT}"
    assert not machine.fetched


def test_if_it_cannot_be_fetched_one_line_says_so_and_the_default_answers(machine):
    machine.served, events = set(), []
    for _ in range(2):
        turn = npc("괜찮아?", on_event=events.append)
        assert (turn.result, turn.model) == ("괜찮아.", f"local:{DEFAULT}")
    (line,) = [each["message"] for each in events if each["type"] == "warning"]
    assert "HTTP 403" in line and f"models pull {KOREAN}" in line and machine.fetched == [KOREAN]
    machine.stored.add(KOREAN)
    assert npc("괜찮아?").model == f"local:{KOREAN}"


def test_an_engine_that_is_answering_is_not_stopped(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        engine = Engine("", "", "m", process.pid, tmp_path)
        with (tmp_path / "busy").open("a") as busy:
            fcntl.flock(busy, fcntl.LOCK_SH)
            stop_if_idle(engine)
            assert process.poll() is None
        stop_if_idle(engine)
        assert process.poll() is not None
