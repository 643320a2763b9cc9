"""Each released format, in each database, is migrated with its runs."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from agent.core.paths import store_file
from agent.store import close_stores, get_store, tables
from tests.compatibility.test_stored import HERE
from tests.machines.workflow.cases import at_rest, working
from tests.scripted import call


def install(number, database_kind):
    """On PostgreSQL, a new store is cut back to what the stored file has, and given its rows."""
    store_file().parent.mkdir(parents=True)
    shutil.copy(HERE / f"format-{number}.sqlite3", store_file())
    if database_kind == "sqlite":
        return
    sql = get_store().sql
    with closing(sqlite3.connect(store_file(), check_same_thread=False)) as old:
        had = {name for (name,) in old.execute("SELECT name FROM sqlite_master")}
        for table in tables.TABLES:
            if (name := table._meta.table_name) not in had:
                sql(f"DROP TABLE {name}")
                continue
            rows = old.execute(f"SELECT * FROM {name}")
            columns = [each[0] for each in rows.description]
            for index in table._meta.fields_to_index():
                if index._name not in had:
                    sql(f"DROP INDEX {index._name}")
            for column in table._meta.columns.keys() - columns:
                sql(f"ALTER TABLE {name} DROP COLUMN {column}")
            sql(f"DELETE FROM {name}")
            for row in rows:
                marks = ", ".join("?" * len(row))
                sql(f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({marks})", *row)
            if "id" in columns and name != "agentsm_runs":
                sql(f"SELECT setval('{name}_id_seq', 10000)")
        with get_store().checkpoints() as saver:
            for each in list(SqliteSaver(old).list(None)):
                versions = each.checkpoint["channel_versions"]
                parent = each.parent_config or {
                    "configurable": each.config["configurable"] | {"checkpoint_id": None}
                }
                saver.put(parent, each.checkpoint, each.metadata, versions)
                for task in {task for task, *_ in each.pending_writes}:
                    writes = [write[1:] for write in each.pending_writes if write[0] == task]
                    saver.put_writes(each.config, writes, task)
    close_stores()
    store_file().unlink()


@pytest.fixture(autouse=True)
def machines(isolated):
    for name in ("desk.py", "machine.py"):
        shutil.copy(HERE / name, ".")
    Path("bank").mkdir()


def test_format_1_goes_on_and_takes_cases(cli, server, each_store):
    """It could not wait for a person yet, so its workflow is one that a model's failure stopped."""
    install(1, each_store)
    [run] = [
        each for each in json.loads(cli("runs", "list", "--json").out) if each["machine"] == "run"
    ]
    server.set(call=[call("finish"), call("look_up"), call("pay")])
    assert cli("resume", run["run_id"], "--yes").out == "done\n" and not Path("paid").exists()
    with working("desk.py") as desk:
        desk.start("new", "Pay.")
        question = at_rest(desk, "new")["pending"]["id"]
    assert question in cli("runs", "list", "--waiting").out


def test_format_2_lists_its_waiting_runs_and_they_go_on(cli, each_store):
    install(2, each_store)
    listed = cli("runs", "list", "--waiting").out
    assert "Approve pay()?" in listed and "may have taken effect" in listed
    approval, repeat = json.loads(cli("runs", "list", "--waiting", "--json").out)
    assert cli("resume", approval["pending"]["id"], "--yes", "--approve").out == "paid\n"
    assert cli("resume", repeat["pending"]["id"], "--yes", "--happened", "seen").out == "seen\n"
    assert Path("bank/paid").read_text() == "39\n"
    assert not cli("runs", "list", "--waiting").out
    assert get_store().sql("SELECT version FROM agentsm_format") == [(tables.current_format(),)]


def test_format_3_acts_on_the_approval_that_it_holds(server, each_store):
    install(3, each_store)
    with working("desk.py") as desk:
        case = at_rest(desk, "case-1")
    assert (case["status"], case["answers"][0]["text"]) == ("success", "It is broken.")
    assert case["unread"][0]["text"] == "Any news?" and Path("bank/paid").read_text() == "39\n"
