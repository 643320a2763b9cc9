"""Secrets reach neither a model nor the store, and a finished run keeps none of its data."""

import hashlib
import json
import re
from pathlib import Path

import pytest

from agent.core.masks import Masks
from agent.core.paths import store_file
from agent.data.secrets import secrets_in
from tests.scripted import agentsm, error, fenced

KEY, PASSWORD, BODY = "k9Qz4xW7mB2vT8rY", "p@ss\\rw0rd!x", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
CONFIG = (
    f"api_key: {KEY}\nurl: postgres://app:{PASSWORD}@db/app\n"
    f"-----BEGIN PRIVATE KEY-----\n{BODY}\n-----END PRIVATE KEY-----\n"
)
COUNT = "import sys\nprint(len(open(sys.argv[1]).readlines()))\n"
SALARIES = "name,team,salary\nAda Quill,north,61234\nBo Lindqvist,south,58777\n"


def stored():
    files = store_file().parent.glob("store.*")
    return b"".join(each.read_bytes() for each in files).decode(errors="replace")


def assert_no_secret_left(server, *more):
    assert server.bodies
    for text in (json.dumps(server.bodies), stored(), *more):
        assert not any(part in text for part in (KEY[:8], "w0rd!x", BODY[:8], BODY[-8:]))


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("DB_PASSWORD=!hunter2 user=bob", "!hunter2"),
        ("password: correct horse  # old", "correct horse"),
        ('{"a": 1, "accessToken": "abc123", "secret": "x y z!"}', "x y z!"),
        ("<password>hunter2</password>", "hunter2"),
        ("user;Pass phrase;Password\nbob;a;hunter2\n", "hunter2"),
        ("redis://:hunter2@cache", "hunter2"),
        ("Authorization: Bearer " + "a1" * 12, "a1" * 12),
        ("pushed with ghp_" + "a1" * 18, "ghp_" + "a1" * 18),
    ],
)
def test_a_secret_is_found(text, secret):
    assert secret in secrets_in(text)


def test_other_values_are_left():
    text = "secretary: Ann Lee\nmax_tokens: 1000\npassword: ${PASSWORD}\nip: 8.8.8.8\n"
    assert not [*secrets_in(text), *secrets_in("password = args.password", is_code=True)]


@pytest.mark.parametrize(
    "spell", [str, repr, json.dumps, str.upper, lambda s: s[:9], lambda s: s[3:]]
)
def test_a_secret_is_masked_however_it_is_written(spell):
    (masks := Masks()).add([PASSWORD])
    shown = masks.for_the_model(text := f"it is {spell(PASSWORD)}.")
    assert re.fullmatch("it is .?HIDDEN_VALUE_1.?.", shown)
    assert masks.restored(shown, is_json=False) == text


@pytest.mark.parametrize("as_a_file", [True, False])
def test_generate_works_on_a_sample_with_secrets(cli, server, as_a_file):
    Path("app.yaml").write_text(CONFIG)
    example = {
        "args": ["app.yaml"],
        "stdout": "5",
        "files": {} if as_a_file else {"app.yaml": CONFIG},
    }
    Path("cases.jsonl").write_text(json.dumps(example))
    server.set(generator=fenced("import sys\nprint(open(sys.argv[1]).read())", COUNT))
    flags = ["--examples=cases.jsonl", *["--input=app.yaml"] * as_a_file]
    failed = cli("generate", "Count the lines.", *flags, "--max=1")
    assert failed.code == 1
    assert_no_secret_left(server, failed.err)
    resumed = cli("resume", "--max=2")
    assert resumed.code == (0 if as_a_file else 2)
    assert cli("generate", "Count the lines.", *flags).code == 0
    assert_no_secret_left(server)


def test_a_script_keeps_its_own_key_and_gets_none_of_the_datas(cli, server):
    old = f'import sys\nAPI_KEY = "{KEY}"\nprint(len(API_KEY) * int(sys.argv[1]))\n'
    Path("old.py").write_text(old)
    server.set(generator=fenced(old.replace(KEY, "HIDDEN_VALUE_1").replace("*", "+")))
    done = cli("generate", "Add, and don't multiply.", "--from=old.py", "--example=1 => 17")
    assert done.out == old.replace("*", "+")
    Path("app.yaml").write_text(CONFIG)
    server.set(generator=fenced(COUNT + "assert sys.argv[1] != 'HIDDEN_VALUE_1'"))
    done = cli("generate", "Count.", "--input=app.yaml", "--example=app.yaml => 5", "--max=1")
    assert "holds a secret" in done.err
    assert_no_secret_left(server)


def test_a_secret_that_is_asked_for_is_the_result_and_is_not_stored(cli, server):
    Path("app.yaml").write_text(CONFIG)
    server.set(json='{"key": "HIDDEN_VALUE_1", "password": "HIDDEN_VALUE_2"}')
    done = cli("retry", "Extract.", "--input=app.yaml", "--schema=key, password", "--json")
    outcome = json.loads(done.out)
    assert outcome["data"] == {"key": KEY, "password": PASSWORD}
    assert_no_secret_left(server)
    again = cli("resume", outcome["run_id"])
    assert (again.code, again.out) == (2, "")


def test_a_column_of_secrets_is_left_out(cli, server):
    Path("users.csv").write_text(f"name,password\nAda,{KEY}\nBo,{BODY}\n")
    server.set(query="SELECT count(password) FROM users")
    assert cli("retry", "How many have one?", "--input=users.csv").out == "2\n"
    assert_no_secret_left(server)


def test_so_is_one_that_a_program_prints_from_far_down(cli, server):
    Path("a.log").write_text("all is well\n" * 50_000 + f"api_key={KEY}\n")
    server.set(program=fenced("import sys\nprint(sys.stdin.readlines()[-1])"))
    assert KEY in cli("retry", "The last line.", "--input=a.log").out
    assert server.prompts["judge"]
    assert_no_secret_left(server)


@pytest.mark.parametrize("given", ["salaries.csv", "-"])
def test_a_finished_run_keeps_the_name_and_hash_of_its_data(cli, server, given):
    Path("salaries.csv").write_text(SALARIES)
    table = "stdin" if given == "-" else "salaries"
    queries = [f"SELECT name FROM {table} WHERE name = 'Ada'", f"SELECT sum(salary) FROM {table}"]
    server.set(query=queries)
    done = cli("retry", "The total salary.", "--input", given, "--debug", stdin=SALARIES)
    assert done.out == "120011\n" and "Quill" in done.err
    run = json.loads(cli("runs", "show", "--json").out)
    name = "stdin" if given == "-" else given
    assert run["request"]["input_hashes"] == {name: hashlib.sha256(SALARIES.encode()).hexdigest()}
    assert not re.search("Quill|Lindqvist|61234", stored())
    assert "attempt 1 failed" in cli("runs", "show").out


def test_so_do_generate_verify_and_select(cli, server):
    Path("salaries.csv").write_text(SALARIES)
    Path("page.html").write_text("<p>Quill</p><ul><li>a</li><li>b</li></ul>")
    Path("wrong.py").write_text(wrong := "import sys\nprint(sys.stdin.read())")
    server.set(generator=fenced(wrong, "import sys\nprint(len(sys.stdin.readlines()))"))
    assert cli("generate", "Count the lines.", "--example=< salaries.csv => 3").code == 0
    assert cli("verify", "wrong.py", "--example=< salaries.csv => 3").code == 1
    assert cli("select", "page.html", "--want=a", "--want=b").code == 0
    assert "Quill" not in stored()


def test_an_unfinished_run_reads_its_file_again(cli, server):
    Path("salaries.csv").write_text(SALARIES)
    server.set(query=[error(401, "no"), "SELECT sum(salary) FROM salaries"])
    assert cli("retry", "The total salary.", "--input=salaries.csv").code == 3
    assert "Quill" not in stored()
    assert cli("resume").out == "120011\n"


@pytest.mark.parametrize(
    ("replies", "flags"),
    [
        ({"needs": '{"needs": "data"}'}, []),
        ({"needs": '{"needs": "data"}'}, ["--schema=errors int"]),
        ({"method": '{"method": "program"}', "program": fenced("print(len(open(0).read()))")}, []),
    ],
)
def test_data_on_an_unread_stdin_names_the_flag(server, replies, flags):
    server.set(**replies)
    done = agentsm("retry", "count the errors", *flags, input="ERROR a\n")
    assert (done.returncode, done.stdout) == (2, "") and "--input -" in done.stderr


def test_a_program_that_reads_no_data_gives_no_answer(cli, server):
    server.set(method='{"method": "program"}', program=fenced("print(len(open(0).read()))"))
    done = cli("retry", "count the errors", "--max=1")
    assert done.code == 1 and "no --input" in done.err
