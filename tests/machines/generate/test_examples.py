import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.core.errors import UsageError
from agent.machines.shared.scripts.examples import read_example, read_examples_file


@pytest.mark.parametrize(
    ("text", "args", "stdout"),
    [
        ("100 C => 212.0", ["100", "C"], "212.0"),
        ("-40=>-40", ["-40"], "-40"),
        ("'a => b' c => x => y", ["a => b", "c"], "x => y"),
        ("=> it's here", [], "it's here"),
    ],
)
def test_inline(text, args, stdout):
    example = read_example(text, "")
    assert (example["args"], example["stdout"], example["exit_code"]) == (args, stdout, 0)


@given(st.lists(st.text("ab =>'\"\\\n한")))
def test_any_quoted_arguments_survive(args):
    assert read_example(f"{shlex.join(args)} => out", "")["args"] == args


@pytest.mark.parametrize(
    "text",
    [
        '{"args": ["1"], "stdout": "1.50"}\n\n{"exit_code": 2}\n',
        '[\n {"args": [1], "stdout": 1.50},\n {"exit_code": 2}\n]',
        '{\n"args": "1", "stdout": "1.50", "stdin": null\n}\n{"exit_code": 2}',
    ],
)
def test_file_forms_read_alike(text):
    assert read_examples_file(text, "f") == [
        {"args": ["1"], "stdin": "", "files": {}, "stdout": "1.50", "exit_code": 0},
        {"args": [], "stdin": "", "files": {}, "stdout": None, "exit_code": 2},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"stdout": "1"}\n\n{"args": ["1"]}', "f line 3 expects nothing"),
        ('[{"stdout": "1"}, {"output": "2"}]', "in f item 2, the key 'output' is unknown; use"),
        ('{"stdout": "1", "exitcode": null}', "key 'exitcode' is unknown"),
        ('{"stdout": "1"}\n{oops}', "f line 2 is not JSON"),
        ('{"files": {"../x": ""}, "stdout": "1"}', "relative path"),
        ('{"files": {"./script.py": ""}, "stdout": "1"}', "clashes"),
        ('{"args": ["\\u0000"], "stdout": "1"}', "NUL"),
        ("7", "not an object"),
        ("[]", "no examples"),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
def test_bad_files_name_the_place(text, message):
    with pytest.raises(UsageError, match=message):
        read_examples_file(text, "f")
