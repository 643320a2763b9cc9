import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import peewee
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph

import agent
from agent.core.paths import store_file
from agent.store import get_store
from tests.scripted import DOUBLE, TRIPLE, agentsm, error, fenced

GENERATE = ["generate", "Double it.", "--example", "2 => 4"]


def runs(cli):
    return json.loads(cli("runs", "list", "--json", "-n", 0).out)


def stored_checkpoints():
    with get_store().checkpoints() as saver:
        return len(list(saver.list(None)))


def test_show_tells_why_an_attempt_failed_and_what_changed(cli, server, each_store):
    server.set(generator=fenced(TRIPLE, DOUBLE))
    made = json.loads(cli(*GENERATE, "--json").out)
    (listed,) = runs(cli)
    assert {name: listed[name] for name in made} == made
    assert (listed["machine"], listed["input"]) == ("generate", "Double it.")
    story = cli("runs", "show", made["run_id"][:6]).out
    assert "attempt 1 failed: `python script.py 2` printed '6', expected '4'" in story
    assert "-print(int(sys.argv[1]) * 3)\n    +print(int(sys.argv[1]) * 2)" in story
    assert "SOLUTION_VERIFIED" in story and made["run_id"] in cli("runs", "list").out
    assert stored_checkpoints() == 0


def test_every_sample_is_recorded_with_its_fault(cli, server):
    server.set(generator=fenced(TRIPLE, "print(1 / 0)", "print(5)", "print(7)"))
    cli(*GENERATE, "--profile", "small", "--max", 1)
    events = json.loads(cli("runs", "show", "--json").out)["events"]
    failed = [e["error"] for e in events if e["type"] in ("candidate", "attempt_failed")]
    assert len(failed) == 4 and any("ZeroDivisionError" in each for each in failed)


def test_no_log_stores_nothing(cli, server, monkeypatch):
    assert cli(*GENERATE, "--no-log").code == 0
    assert agent.retry("2+2", log=False).result == "4"
    monkeypatch.setenv("AGENTSM_LOG", "false")
    assert cli("select", "--want", "a", stdin="<p>a").code == 0
    assert not store_file().parent.exists()


def test_no_key_is_stored_and_the_files_are_private(cli, server, monkeypatch):
    key = "sk-0123456789abcdef"
    monkeypatch.setenv("AGENTSM_API_KEY", key)
    url = server.url.replace("//", "//user:hunter2hunter2@")
    server.set(judge=error(500, f"bad {key}", {"Retry-After": "999"}))
    command = f"echo {key} $AGENTSM_API_KEY"
    assert cli("retry", f"Print {key}", "--run", command, "--base-url", url).code == 3
    assert stored_checkpoints()
    files = [path for path in store_file().parent.rglob("*") if path.is_file()]
    assert len(files) == 3 and {path.stat().st_mode & 0o777 for path in files} == {0o600}
    stored = b"".join(path.read_bytes() for path in files)
    assert b"echo" in stored and key.encode() not in stored and b"hunter2" not in stored


def test_a_characters_words_are_recorded_only_in_a_session_and_go_with_it(cli, server):
    cli("npc", "I like plums.")
    cli("npc", "I like pears.", "--session", "s")
    assert [run["input"] for run in runs(cli)] == ["I like pears.", "(no session)"]
    cli("npc", "--session", "s", "--forget")
    assert len(runs(cli)) == 1
    assert not any(word in store_file().read_bytes() for word in (b"plums", b"pears", b"I am well"))


@pytest.mark.parametrize("saver", [None, InMemorySaver()])
def test_a_run_inside_another_graphs_node_keeps_its_own_checkpoints(cli, server, saver):
    def node(_):
        return {"result": agent.generate_script("Double it.", examples="2 => 4").result}

    graph = StateGraph(dict).add_node("node", node).set_entry_point("node").compile(saver)
    thread = {"configurable": {"thread_id": "theirs"}}
    assert graph.invoke({}, thread)["result"] == DOUBLE
    server.set(judge=[error(401, "no"), '{"verdict": "success"}'])
    assert graph.invoke({}, thread)["result"] is None
    assert stored_checkpoints() and cli("resume").out == DOUBLE


def test_prune(cli, server, each_store):
    server.set(generator=fenced(TRIPLE))
    cli(*GENERATE, "--max", 1)
    for task in ("1+1", "2+2"):
        cli("retry", task)
    assert cli("runs", "prune").out == "runs deleted: 0\n" and stored_checkpoints()
    assert json.loads(cli("runs", "prune", "--keep", 1, "--json").out) == {"deleted": 2}
    assert [run["input"] for run in runs(cli)] == ["2+2"] and not stored_checkpoints()
    cli("runs", "prune", "--all")
    assert "no run is recorded" in cli("runs", "show").err


def test_twenty_commands_at_once_on_a_new_store(cli, each_store):
    with ThreadPoolExecutor(20) as pool:
        done = list(
            pool.map(
                lambda n: agentsm("select", "--want=a", "--want=b", "-q", input=f"<p>a<p>b<p>{n}"),
                range(20),
            )
        )
    assert {(each.returncode, each.stderr) for each in done} == {(0, "")}
    assert len(runs(cli)) == 20


@pytest.mark.parametrize("damage", ["garbage", "newer", "no folder"])
def test_a_store_that_cannot_be_used_is_left_alone_and_the_result_comes(cli, server, damage):
    cli("retry", "1+1")
    path = store_file()
    if damage == "garbage":
        path.write_bytes(b"not a database" * 100)
    elif damage == "newer":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE agentsm_format SET version = 99")
    else:
        shutil.rmtree(path := path.parent)
        path.write_text("a file")
    before = path.read_bytes()
    done = cli(*GENERATE)
    assert (done.code, done.out, done.err.count("not recorded")) == (0, DOUBLE, 1)
    assert cli("runs", "list").code == 2
    assert path.read_bytes() == before


def test_a_disk_that_fills_during_a_run_costs_only_the_record(cli, server):
    def fill(_):
        with get_store().checkpoints() as saver:
            saver.conn.execute("PRAGMA max_page_count = 1")

    server.intercept = fill
    done = cli("generate", "Double it. " * 5000, "--example", "2 => 4")
    assert (done.code, done.out, done.err.count("disk is full")) == (0, DOUBLE, 1)


def test_an_older_format_is_migrated_once_or_not_at_all(cli, monkeypatch, each_store):
    from agent.store import base, tables

    def add_column(database):
        database.execute_sql("ALTER TABLE agentsm_runs ADD COLUMN note TEXT")

    def fail(_):
        raise peewee.OperationalError("it broke")

    cli("retry", "1+1")
    released = list(tables.MIGRATIONS)
    for added, code in [([add_column, fail], 2), ([add_column], 0), ([add_column], 0), ([], 2)]:
        for module in (base, tables):
            monkeypatch.setattr(module, "MIGRATIONS", released + added)
        done = cli("runs", "list")
        assert (done.code, "1+1" in done.out) == (code, code == 0)


def test_a_database_that_is_away_is_named_without_its_password(cli, postgres, monkeypatch):
    monkeypatch.setenv("AGENTSM_DATABASE_URL", postgres.replace("postgres:", "postgres:wrong", 1))
    done = cli("retry", "2+2")
    assert done.out == "4\n" and "authentication failed" in done.err and "wrong" not in done.err


def test_memory_moves_to_postgres(cli, server, postgres):
    cli("npc", "I like plums.\0", "--session", "s")
    cli("npc", "What do I like?", "--session", "s")
    assert "plums" in server.prompts["dialogue"][-1] and not store_file().exists()
    assert "erased: 2" in cli("npc", "--session", "s", "--forget").err


def test_verify_needs_no_model(cli):
    Path("s.py").write_text(DOUBLE)
    Path("e.jsonl").write_text('{"args": ["2"], "stdout": "4"}\n{"args": ["3"], "stdout": "6"}')
    Path("t.py").write_text("assert 'argv' in open('script.py').read()")
    done = cli("verify", "s.py", "--examples", "e.jsonl", "--test", "t.py")
    assert (done.code, done.out) == (0, "") and "3 of 3 checks passed" in done.err
    done = cli("verify", "-", "--examples", "e.jsonl", stdin=TRIPLE)
    assert done.code == 1 and "expected '4'" in done.err and "expected '6'" in done.err
    assert cli("verify", "-", "--example", "2 => 4", stdin="print(4").code == 1
    assert "nothing to check" in cli("verify", "s.py").err


def test_a_result_with_a_nul_is_stored_and_resumed(cli, server, each_store):
    server.set(text=["x\0y", "a\0b"], judge=['{"verdict": "failed"}', '{"verdict": "success"}'])
    done = cli("retry", "Name a city.", "--max", 1)
    assert "not recorded" not in done.err
    assert cli("resume", "--max", 2).out == "a\0b\n"


def test_a_large_input_of_many_failed_runs_is_stored_once(cli, server):
    data = "".join(f"row {n}\n" for n in range(100_000))
    for _ in range(4):
        assert cli(
            "retry", "Sum it.", "--input", "-", "--run", "false", "--max", 1, stdin=data
        ).code
    assert len(data) < store_file().stat().st_size < 2 * len(data)
    assert json.loads(cli("runs", "show", "--json").out)["request"]["data"] == data
    cli("runs", "prune", "--all")
    assert store_file().stat().st_size < len(data)
