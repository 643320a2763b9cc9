"""Downloads, against a mock of the hub."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from agent.models.catalog import defaults
from tests.scripted import Loopback, agentsm

WEIGHTS = b"GGUF" + bytes(3_000_000)
FIRST, SECOND = defaults()


class Hub(Loopback):
    def __init__(self):
        self.files = {}
        self.requests = []
        self.corrupting = False

    def serve(self, repo, file, data=WEIGHTS):
        self.files[f"/{repo}/resolve/main/{file}"] = data

    def respond(self, handler):
        self.requests.append(handler.path)
        if handler.path.startswith("/api/models/"):
            prefix = "/{}/{}/resolve/main/".format(*handler.path.split("/")[3:5])
            names = [path.removeprefix(prefix) for path in self.files if path.startswith(prefix)]
            listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]
            return self.send(handler, 200 if names else 404, json.dumps(listing).encode(), {})
        data = self.files.get(handler.path.replace("a" * 40, "main"))
        if data is None:
            return self.send(handler, 403, b"", {})
        headers = {"ETag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Repo-Commit": "a" * 40}
        if self.corrupting and handler.command == "GET":
            data = data[:1000]
        return self.send(handler, 200, data, headers)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as mock:
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setenv("HF_ENDPOINT", mock.origin)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        yield mock


def serve_a_tiny_model(hub, entry):
    """Safetensors in one shard, with just enough beside them to be converted."""
    sizes = "hidden_size intermediate_size max_position_embeddings num_hidden_layers vocab_size"
    others = "num_attention_heads num_key_value_heads rope_theta rms_norm_eps"
    steps = [{"type": "Split"}, {"type": "ByteLevel"}]
    files = {
        entry.file: {"weight_map": {"model.norm.weight": "1.safetensors"}},
        "config.json": dict.fromkeys(f"{sizes} {others}".split(), 1) | {"model_type": "smollm3"},
        "tokenizer.json": {
            "pre_tokenizer": {"pretokenizers": steps},
            "added_tokens": [],
            "model": {"vocab": {"a": 0}, "merges": ["a a"]},
        },
        "tokenizer_config.json": {},
    }
    for name, content in files.items():
        hub.serve(entry.repo, name, json.dumps(content).encode())
    hub.serve(entry.repo, "1.safetensors", save({"model.norm.weight": np.ones(32, np.float32)}))


def pulled(done):
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


def test_the_first_entry_is_the_default_and_its_download_is_announced_even_when_quiet(hub):
    hub.serve(FIRST.repo, FIRST.file)
    serve_a_tiny_model(hub, SECOND)
    done = agentsm("models", "pull", "-q")
    assert pulled(done).read_bytes() == WEIGHTS
    assert done.stderr == f"downloading {FIRST.repo} (3 MB), once\n"


def test_a_fallback_is_announced_and_remembered(hub):
    serve_a_tiny_model(hub, SECOND)
    done = agentsm("models", "pull")
    assert f"does not serve {FIRST.repo}; using {SECOND.name}" in done.stderr
    assert "downloading: 100%" in done.stderr
    assert pulled(done).read_bytes().startswith(b"GGUF")
    hub.requests.clear()
    assert pulled(agentsm("models", "pull")) == pulled(done)
    [row] = [line for line in agentsm("models", "list").stdout.splitlines() if "default" in line]
    assert row.split()[0::4] == [SECOND.name, "ready"]
    assert not hub.requests


def test_a_broken_download_is_not_kept(hub):
    hub.serve(FIRST.repo, FIRST.file)
    hub.corrupting = True
    done = agentsm("models", "pull")
    assert (done.returncode, done.stdout) == (3, "")
    assert "run this again" in done.stderr
    hub.corrupting = False
    assert pulled(agentsm("models", "pull")).read_bytes() == WEIGHTS


def test_a_refused_repo_is_not_blamed_on_the_connection(hub):
    done = agentsm("models", "pull", "qwen3-4b")
    assert done.returncode == 3
    assert "does not serve Qwen/Qwen3-4B-GGUF (HTTP 403)" in done.stderr


def test_any_repo_by_name(hub):
    for file in ("m-Q8_0.gguf", "m-Q4_K_M.gguf"):
        hub.serve("some/repo", file)
    assert pulled(agentsm("models", "pull", "some/repo")).name == "m-Q4_K_M.gguf"
    assert pulled(agentsm("models", "pull", "some/repo/m-Q8_0.gguf")).name == "m-Q8_0.gguf"


def test_another_family_is_refused_before_its_weights_are_fetched(hub):
    hub.serve("some/repo", "model.safetensors")
    for file in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        hub.serve("some/repo", file, b'{"model_type": "gpt2"}')
    done = agentsm("models", "pull", "some/repo")
    assert done.returncode == 2
    assert "downloading" not in done.stderr


def test_files_and_folders(hub, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/m.gguf").write_bytes(WEIGHTS)
    (tmp_path / "notes.txt").write_text("hello")
    assert pulled(agentsm("models", "pull", "folder")) == tmp_path / "folder/m.gguf"
    assert "not a GGUF file" in agentsm("models", "pull", "notes.txt").stderr
    assert "models list" in agentsm("models", "pull", "./absent.gguf").stderr
    assert not hub.requests


def test_a_file_that_the_engine_cannot_load_is_a_model_error(tmp_path):
    (tmp_path / "bad.gguf").write_bytes(WEIGHTS)
    done = agentsm("retry", "Say hello", "--model", "local:bad.gguf")
    assert done.returncode == 3
    assert "could not load" in done.stderr


def test_all_parts_of_a_split_model_are_fetched_and_a_gated_one_hints_at_a_token(hub):
    names = [f"m-Q4_K_M-0000{n}-of-00002.gguf" for n in (1, 2)]
    for name in [*names, "m-Q8_0.gguf"]:
        hub.serve("a/b", name, WEIGHTS + name.encode())
    first = pulled(agentsm("models", "pull", "a/b"))
    assert sorted(each.name for each in first.parent.iterdir()) == names and first.name == names[0]
    assert pulled(agentsm("models", "pull", first.with_name(names[1]))) == first
    assert "HF_TOKEN" in agentsm("models", "pull", "a/gated/m.gguf").stderr
