"""What was seen to be wrong is rejected, and a right script is still accepted."""

import subprocess
import sys
from pathlib import Path

import pytest

from agent import AgentError, generate_script
from tests.scripted import fenced, scripted


def generate(source, request="Do the job.", profile="strong", **options):
    model = scripted(generator=fenced(source))
    return generate_script(request, model=model, profile=profile, max_attempts=1, **options)


def run(script, *args, stdin=""):
    """These scripts are the tests' own."""
    Path("delivered.py").write_text(script)
    command = [sys.executable, "delivered.py", *args]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


ONE = "def test_one():\n    assert double(2) == 4\n"
WRONG = "def double(n):\n    return n * n\n"


@pytest.mark.parametrize(
    ("test", "named"),
    [
        ("def test_two():\n    pytest.importorskip('pandas')", "pandas"),
        ("@pytest.mark.skipif(True, reason='no big.csv')\ndef test_two(): ...", "big.csv"),
        ("@pytest.mark.parametrize('n', [])\ndef test_two(n): ...", "empty parameter"),
        (
            "class T(unittest.TestCase):\n    def test_two(self):\n        self.skipTest('no db')",
            "no db",
        ),
    ],
)
def test_a_skipped_test_stops_the_run(test, named):
    with pytest.raises(AgentError, match=named):
        generate(WRONG, test=f"import pytest, unittest\nfrom script import double\n{ONE}{test}\n")


def test_a_skipped_file_stops_the_run():
    Path("tests").mkdir()
    Path("tests/test_a.py").write_text(f"from script import double\n{ONE}")
    Path("tests/test_b.py").write_text(f"import pytest\npytest.importorskip('pandas')\n{ONE}")
    with pytest.raises(AgentError, match="pandas"):
        generate(WRONG, test=Path("tests"))


def test_a_skip_that_the_script_causes_is_its_fault():
    skips = "def test_two():\n    if not hasattr(script, 'half'): pytest.skip('no half')\n"
    outcome = generate(
        WRONG, test=f"import pytest, script\nfrom script import double\n{ONE}{skips}"
    )
    assert "it skipped test_two (no half)" in outcome.error


@pytest.mark.parametrize(
    "path",
    [
        "Path(__file__).parent / 'cases.json'",
        "Path(__file__).parent / 'data' / 'cases.json'",
        "next(Path(__file__).parent.glob('*.json'))",
        "Path('tests/data/cases.json')",
    ],
)
def test_the_data_beside_a_test_is_copied(path):
    Path("tests/data").mkdir(parents=True)
    for name in ("tests/cases.json", "tests/data/cases.json"):
        Path(name).write_text("[[2, 4], [3, 6]]")
    test = Path("tests/test_double.py")
    test.write_text(
        "import json, pytest\nfrom pathlib import Path\nfrom script import double\n"
        f"@pytest.mark.parametrize('n, twice', json.loads(({path}).read_text()))\n"
        "def test_it(n, twice):\n    assert double(n) == twice\n"
    )
    assert "test_it[3-6]" in generate(WRONG, test=test).error
    assert generate("def double(n):\n    return 2 * n\n", test=test).status == "success"


@pytest.mark.parametrize("imports", ["", "from script import double\n", "from twice import *\n"])
@pytest.mark.parametrize(
    "use", ["@pytest.fixture(autouse=True)\ndef frozen(): ...", "freezegun.configure()"]
)
def test_a_conftest_that_acts_by_itself_is_never_left_out(imports, use):
    Path("conftest.py").write_text(f"import freezegun, pytest\n{use}\n")
    Path("test_it.py").write_text(imports + ONE)
    with pytest.raises(AgentError, match="import freezegun, which"):
        generate(WRONG, test=Path("test_it.py"))


@pytest.mark.parametrize("source", ["def broken(:\n", "return 1\n", "if 1:\nx = 1\n"])
def test_a_syntax_error_is_not_the_exit_code_1_of_an_example(cli, source):
    Path("cases.jsonl").write_text('{"args": ["x"], "exit_code": 1}')
    done = cli("verify", "-", "--examples", "cases.jsonl", stdin=source)
    assert done.code == 1 and "syntax error" in done.err


def test_verify_asks_for_the_packages_of_a_header(cli):
    header = '# /// script\n# dependencies = ["PyYAML>=6", "x; os_name == \'nt\'"]\n# ///\n'
    done = cli("verify", "-", "--example", "1 => 1", stdin=f"{header}__import__('yaml')\n")
    assert done.code == 2 and done.err.endswith("pass --with PyYAML\n")


def test_whole_numbers_stay_exact():
    source = "import sys\nprint(int(sys.argv[1]) * 2)\n"
    outcome = generate(source, "Double it.", "small", examples=["4 => 8", "21 => 42"])
    assert outcome.result == source
    assert run(outcome.result, str(2**63 + 1)).stdout == f"{2**64 + 2}\n"


SQUARES = ["12 => 144", "-3 => 9"]
DAYS = ["Saturday => True", "Monday => False"]


@pytest.mark.parametrize(
    ("code", "examples"),
    [
        ("print({'12': 144, '-3': 9}.get(arg, 0))", SQUARES),
        ("print({12: 144, -3: 9}.get(int(arg), arg))", SQUARES),
        ("print(144 if arg == '12' else 9)", SQUARES),
        ("print(dict([('12', 144), ('-3', 9)]).get(arg))", SQUARES),
        ("assert len(sys.argv) == 2\nprint({2: 4, 4: 16}.get(int(arg)))", ["2 => 4", "4 => 16"]),
        ("match arg:\n case '12': print(144)\n case '-3': print(9)\n case _: sys.exit(2)", SQUARES),
        ("print({'abc': 'cba', 'up': 'pu'}.get(arg.lower(), ''))", ["abc => cba", "up => pu"]),
        ("print(arg in ('7', '13'))", ["7 => True", "13 => True", "8 => False"]),
        (r"print({'C:\\reports': 'C', 'D:\\x': 'D'}.get(arg))",
         [r"'C:\reports' => C", r"'D:\x' => D"]),
        (
            "print({'a b': 2, 'c d e': 3}.get(sys.stdin.read().strip(), 0))",
            [{"stdin": "a b\n", "stdout": "2"}, {"stdin": "c d e\n", "stdout": "3"}],
        ),
    ],
)  # fmt: skip
def test_a_table_of_the_examples_is_rejected_whatever_its_fallback(code, examples):
    outcome = generate(f"import sys\narg = sys.argv[-1]\n{code}", examples=examples)
    assert "only repeats" in outcome.error


def test_so_is_a_table_of_a_tests_calls():
    source = "def square(n):\n    return {12: 144, -3: 9}.get(n, 0)\n"
    outcome = generate(source, test="assert square(12) == 144\nassert square(-3) == 9\n")
    assert "only repeats" in outcome.error


@pytest.mark.parametrize(
    ("code", "examples"),
    [
        ("print(arg in ('Saturday', 'Sunday'))", DAYS),
        ("print(arg.lower() in {'saturday', 'sunday'})", [*DAYS, "Sunday => True"]),
        ("print(arg in {'Saturday', 'Sunday'})", ["Saturday => True", "Sunday => True"]),
        ("print(int(arg) >= 18)", ["18 => True", "17 => False"]),
        ("print({2: 28, 4: 30, 6: 30, 9: 30, 11: 30}.get(int(arg), 31))", ["2 => 28", "4 => 30"]),
        ("print('pong' if arg == 'ping' else '?')", ["ping => pong", "x => ?"]),
        ("n = int(arg)\nprint(1 if n == 0 else 2 * n)", ["0 => 1"]),
        ("print('mice' if arg == 'mouse' else arg + 's')", ["mouse => mice", "cat => cats"]),
    ],
)
def test_a_right_script_may_name_its_inputs(code, examples):
    source = f"import sys\narg = sys.argv[1]\n{code}\n"
    assert generate(source, "Answer a ping, and more.", examples=examples).result == source


@pytest.mark.parametrize(
    ("effect", "after", "passes"),
    [
        ("open('a', 'a').write('seen')", {}, False),
        ("os.rename('a', 'b')", {}, False),
        ("shutil.copy('a', 'b'); open('a', 'a').write('seen')", {"b": True}, False),
        ("open('a', 'a').write('seen')", {"a": True}, True),
        ("os.path.exists('b') or os.rename('a', 'b')", {"b": True}, True),
    ],
)
def test_an_input_changes_only_where_an_example_says_so(effect, after, passes):
    source = f"import os, shutil\nprint(len(open('a').read()))\n{effect}\n"
    example = {"files": {"a": "abc"}, "stdout": "3", "files_after": after}
    outcome = generate(source, examples=[example])
    assert outcome.status == "success" if passes else "files_after does not name" in outcome.error


SALES = "name,city,amount\nAda Quill,Oslo,3\nBo Lindqvist,Rome,4\n"
READ = "import csv, sys\nrows = list(csv.DictReader(open(sys.argv[1])))\n"


def on(text, stdout, name="in.csv", **more):
    # With `env`, it is no job for a query.
    return {"args": [name], "files": {name: text}, "stdout": stdout, "env": {"A": "1"}} | more


@pytest.mark.parametrize(
    ("printing", "passes"),
    [
        ("print(','.join(cells))", False),
        ("print(','.join(f'\"{c}\"' if ',' in c else c for c in cells))", False),
        ("csv.writer(sys.stdout).writerow(cells)", True),
    ],
)
def test_csv_keeps_its_width(printing, passes):
    source = f"{READ}for cells in ([r['name'], r['amount']] for r in rows):\n    {printing}\n"
    example = on(SALES, "Ada Quill,3\nBo Lindqvist,4")
    outcome = generate(source, "Show each name and amount.", examples=[example])
    assert outcome.status == "success" if passes else "another width" in outcome.error


def test_so_does_csv_of_file_names():
    line = "print(n, os.path.getsize('d/' + n), sep=',')"
    source = f"import os\nfor n in sorted(os.listdir('d')):\n    {line}"
    example = {
        "args": ["d"],
        "files": {"d/a.txt": "x", "d/b.txt": "yy"},
        "stdout": "a.txt,1\nb.txt,2",
    }
    assert "another width" in generate(source, examples=[example]).error


@pytest.mark.parametrize(
    ("printing", "stdout"),
    [
        ("print(','.join(r['city'] for r in rows))", "Oslo,Rome"),
        ("for r in rows: print('Hello,', r['city'])", "Hello, Oslo\nHello, Rome"),
    ],
)
def test_a_list_or_a_sentence_is_no_csv(printing, stdout):
    outcome = generate(READ + printing, "Read the CSV.", examples=[on(SALES, stdout)])
    assert outcome.status == "success"


TOTALS = [
    READ + "print(sum(int(r.get('amount') or 0) for r in rows))",
    "import sys\nrows = [x.split(',') for x in open(sys.argv[1])][1:]\n"
    "print(sum(int(r[2]) for r in rows if len(r) > 2))",
]
UNFIT = {
    SALES.replace("amount", "total"): "'amount' is missing",
    SALES + "Cy,5\n": "line 4 has 2 cells",
    SALES + "Cy,Bern,5,000\n": "line 4 has 4 cells",
    "name,city,amount\n": "no rows",
}


@pytest.mark.parametrize("source", TOTALS)
def test_a_delivered_script_stops_on_a_table_that_does_not_fit(source):
    outcome = generate(source, "Add up the amount.", examples=[on(SALES, "7")])
    lines = outcome.result.split("\n")
    assert not any("line" in lines[n - 1] for n in outcome.details["uncovered_lines"])
    for text, said in UNFIT.items():
        Path("x.csv").write_text(text)
        for done in run(outcome.result, "x.csv"), run(outcome.result, "/dev/stdin", stdin=text):
            assert done.returncode and said in done.stderr and not done.stdout
    other = "\ufeffwho,where,amount,note\nCy,Bern,5,\n\n"
    assert run(outcome.result, "/dev/stdin", stdin=other).stdout == "5\n"


def test_so_does_one_that_reads_stdin_or_a_folder():
    source = TOTALS[0].replace("open(sys.argv[1])", "sys.stdin")
    piped = generate(source, examples=[{"stdin": SALES, "stdout": "7", "env": {"A": "1"}}]).result
    source = TOTALS[0].replace("sys.argv[1]", "sys.argv[1] + '/a.csv'")
    in_folder = generate(source, examples=[on(SALES, "7", "d/a.csv", args=["d"])]).result
    assert run(piped, stdin=SALES).stdout == "7\n"
    for text, said in UNFIT.items():
        Path("a.csv").write_text(text)
        assert said in run(piped, stdin=text).stderr and said in run(in_folder, ".").stderr


def test_so_does_the_script_of_a_query():
    example = {"args": ["sales.csv"], "files": {"sales.csv": SALES}, "stdout": "2"}
    model = scripted(query="SELECT count(amount) FROM sales -- as for Ada Quill")
    script = generate_script("Count the amounts.", examples=[example], model=model).result
    assert "Quill" not in script
    for text in UNFIT:
        Path("x.csv").write_text(text)
        assert run(script, "x.csv").returncode == 1


@pytest.mark.parametrize(
    ("request_", "more"),
    [("Add up, and skip malformed rows.", []), ("Add up.", [on(SALES + "Cy\n", "7")])],
)
def test_the_request_or_an_example_may_allow_it(request_, more):
    script = generate(TOTALS[0], request_, examples=[on(SALES, "7"), *more]).result
    Path("x.csv").write_text(SALES + "Cy,5\n")
    assert run(script, "x.csv").stdout == "7\n"


LOG = "".join(f"2026-01-0{n} 10:00:00 {level} took {n}ms\n" for n, level in enumerate("EIE", 1))
LINES = "import re, sys\nlines = open(sys.argv[1]).read().splitlines()\n"


@pytest.mark.parametrize(
    ("code", "stdout", "odd"),
    [
        (r"print(sum(int(m[1]) for x in lines if (m := re.search(r'(\d+)ms', x))))",
         "6", LOG[:22] + "2s"),
        ("print(sum(x.split()[2:3] == ['E'] for x in lines))", "2", "Jan 4 E took 1ms"),
        (r"print(sum(bool(re.match(r'\S+ \S+ E', x)) for x in lines))", "2", "E took 1ms"),
    ],
)  # fmt: skip
def test_a_delivered_script_drops_no_line_of_a_log(code, stdout, odd):
    script = generate(LINES + code, examples=[on(LOG, stdout, "a.log")]).result
    Path("x.log").write_text(f"{LOG}\n{odd}\n")
    done = run(script, "x.log")
    assert done.returncode and "x.log: line 5" in done.stderr and not done.stdout


def test_a_search_of_each_line_parses_nothing():
    source = LINES.replace("re, ", "") + "print(sum(' E ' in x for x in lines))"
    script = generate(source, examples=[on(LOG, "2", "a.log")]).result
    Path("x.log").write_text(f"{LOG}  at main()\n")
    assert run(script, "x.log").stdout == "2\n"


def test_a_line_of_the_sample_that_would_be_dropped_ends_the_run():
    Path("a.log").write_text(f"{LOG}disk full\n")
    source = LINES + "print(sum(x.split()[2:3] == ['E'] for x in lines))"
    outcome = generate(source, "Count E in the file.", "small", inputs=["a.log"])
    assert outcome.status == "failed" and "a.log: line 4" in outcome.error


@pytest.mark.parametrize(
    "quoting",
    [
        "# such as Ada Quill,Oslo,3\n{}",
        '"""Adds up.\n\nExample: Ada Quill\n"""\n{}',
        "def f():\n    'Bo Lindqvist'\n{}",
        "{}  # 'amount\\nQuill'",
        "SAMPLE = ['Ada Quill', 'Oslo']\n{}",
        "import argparse\nargparse.ArgumentParser().add_argument('a', help='as for Ada Quill')\n{}",
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"start_from": "print()"}, {"test": "assert open('script.py').read()"}]
)
def test_no_row_of_the_data_stays_in_the_script(quoting, options):
    outcome = generate(quoting.format(TOTALS[0]), examples=[on(SALES, "7")], **options)
    assert "Quill" not in outcome.result and "Lindqvist" not in outcome.result


def test_a_row_in_its_code_rejects_a_script_that_does_not_need_it():
    source = f"{TOTALS[0]}\nif not rows:\n    sys.exit('write rows like Ada Quill,Oslo,3')"
    assert "holds a row" in generate(source, examples=[on(SALES, "7")]).error
    needed = READ + "print(sum(int(r['amount']) for r in rows if r['name'] != 'Ada Quill'))"
    assert generate(needed, "Leave out the boss.", examples=[on(SALES, "4")]).status == "success"


def test_a_backslash_in_an_example_is_no_carriage_return():
    source = f"{READ}csv.writer(sys.stdout).writerows(r.values() for r in rows)"
    rows = "C:\\reports,1\nD:\\x00,2"
    example = on(f"path,n\n{rows}\n", rows, args=["in.csv", "D:\\x00"])
    assert generate(source, examples=[example]).status == "success"
