import gzip
import hashlib
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import agent
from agent import AgentError, create_agent, create_agent_executor, retry, unreliable_tool
from tests.scripted import fenced, scripted

PROBLEM = "Six boxes hold 7 pens each. How many pens are there?"
BY_PROGRAM = '{"method": "program"}'

pytestmark = pytest.mark.usefixtures("waits")


def test_arithmetic_needs_no_model():
    outcome = retry("0.1+0.2")
    assert (outcome.result, outcome.evidence, outcome.model) == ("0.3", "computed", None)


@pytest.mark.parametrize("task", ["1/0", "9**9**9"])
def test_hopeless_arithmetic_is_not_retried(task):
    outcome = retry(task)
    assert (outcome.status, outcome.attempts, outcome.exit_code) == ("failed", 1, 1)


def test_judge_is_asked_about_arithmetic_only_on_request():
    model = scripted(judge=["failed", "success"])
    assert retry("2+2", model=model).attempts == 1
    assert retry("2+2", model=model, judge=True).attempts == 2


def test_a_word_problem_is_solved_by_a_program_that_ran():
    model = scripted(method=BY_PROGRAM, program=fenced("print(6 * pens)", "print(6 * 7)"))
    outcome = retry(PROBLEM, model=model, max_attempts=2)
    assert (outcome.result, outcome.attempts, outcome.evidence) == ("42", 2, "judged")
    assert "NameError" in model.script.prompts["program"][1]
    assert "print(6 * 7)" in model.script.prompts["judge"][0]


def test_the_judges_reason_reaches_the_next_attempt():
    verdicts = ['{"verdict": "failed", "reason": "wrong city"}', "success"]
    model = scripted(text=["Lyon", "<think>hm</think>Paris"], judge=verdicts)
    assert retry("Capital of France?", model=model).result == "Paris"
    assert "wrong city" in model.script.prompts["text"][1]


def test_running_out_of_attempts_gives_no_result():
    outcome = retry("Capital?", model=scripted(judge="failed"), max_attempts=3)
    assert (outcome.status, outcome.attempts) == ("max_attempts", 3)
    assert (outcome.result, outcome.candidate) == (None, "Paris")


def test_a_small_models_programs_must_agree():
    programs = fenced("print(13)", "print(42.0)", "print(1)", "f()", "print(6 * 7)", "print(7 * 6)")
    model = scripted(method=BY_PROGRAM, program=programs)
    outcome = retry(PROBLEM, model=model, profile="small")
    assert (outcome.result, outcome.attempts, outcome.evidence) == ("42", 2, "agreement")
    assert not model.script.prompts["judge"]


@pytest.mark.parametrize("task", ["Capital of France?", "Write 3 lines about rain"])
def test_a_small_model_answers_other_tasks_in_text(task):
    assert retry(task, model=scripted(), profile="small").result == "Paris"


def test_the_program_gets_all_the_data_and_must_read_it():
    counting = "import sys\nprint(sys.stdin.read().count('ERROR'))"
    model = scripted(program=fenced("print(3)", counting))
    assert retry("count errors", input="ok\nERROR\n" * 5000, model=model).result == "5000"
    assert len(model.script.prompts["program"][0]) < 2000


def test_a_check_overrules_the_judge_and_its_output_is_the_feedback():
    model = scripted(text=["Lyon", "Paris"])
    outcome = retry("Capital?", model=model, check="grep -qx Paris || { echo go north; exit 1; }")
    assert (outcome.result, outcome.evidence) == ("Paris", "examples")
    assert "go north" in model.script.prompts["text"][1]


def test_a_check_applies_to_arithmetic_too():
    assert retry("2+2", check="grep -x 5").status == "max_attempts"


def test_a_result_stays_text_in_a_check(tmp_path):
    hostile = "$(touch made); `touch made`"
    assert retry("Say it", model=scripted(text=hostile), check="cat > seen").status == "success"
    assert (tmp_path / "seen").read_text() == hostile + "\n"
    assert not (tmp_path / "made").exists()


def test_a_flaky_command_is_retried_with_backoff_and_needs_no_model(waits):
    flaky = (
        'echo >> n; [ $(wc -l < n) -ge 4 ] || { echo busy >&2; exit 7; }; echo "$AGENTSM_FEEDBACK"'
    )
    outcome = retry("any output", run=flaky, check="grep .")
    assert (outcome.result, outcome.attempts) == ("the command exited 7: busy", 4)
    assert waits == [0.25, 0.5, 1.0]


def test_a_commands_output_is_judged_against_the_task():
    model = scripted(judge="failed")
    outcome = retry("says healthy", run="echo down", model=model)
    assert (outcome.status, outcome.attempts) == ("failed", 1)  # it worked, so it is not repeated
    assert "says healthy\n\nResult:\ndown" in model.script.prompts["judge"][0]


@pytest.mark.parametrize(("task", "then", "code"), [("append", "", 0), ("2+2", "; echo 5", 1)])
def test_a_command_that_exited_0_is_not_run_again(cli, task, then, code):
    assert cli("retry", task, "--run", f"echo row >> db{then}").code == code
    assert Path("db").read_text() == "row\n"


def test_no_repeated_flag_is_dropped(cli):
    assert cli("retry", "2+2", "--check", "false", "--check", "true").code == 1
    line = '{"machine": "retry", "input": "2+2"}'
    assert cli("batch", "-", "--check", "false", "--check", "true", stdin=line).code == 1
    assert "is given 2 times" in cli("retry", "x", "--run", "a", "--run", "b").err


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbfa\r\nb\r", gzip.compress(b"a"), b"\0\xff" * 2**20], ids=len
)
def test_a_command_gets_its_input_byte_for_byte(cli, content):
    Path("data").write_bytes(content)
    done = cli("retry", "x", "--input", "data", "--run", "sha256sum", "--check", "true")
    assert done.out.split()[0] == hashlib.sha256(content).hexdigest()


def test_programs_compete_on_the_start_of_large_data_and_the_winner_gets_it_all(monkeypatch):
    monkeypatch.setattr("agent.data.sources.MAX_MIB", 1)
    packed = gzip.compress(b"\xef\xbb\xbf" + b"ERROR\r\nok\r\n" * 300_000)
    Path("log.gz").write_bytes(packed)
    counting = "print(sum(line == 'ERROR\\n' for line in sys.stdin))"
    only_a_part = "n = sys.stdin.read().count('ERROR')\nassert n < 2e5\nprint(n)"
    options = {"input": Path("log.gz"), "profile": "small"}
    model = scripted(program=fenced(only_a_part, counting))
    assert retry("count", model=model, **options).result == "300000"
    assert "one line at a time" in model.script.prompts["program"][0]
    failed = retry("count", model=scripted(program=fenced(only_a_part)), max_attempts=1, **options)
    assert (failed.result, failed.candidate) == (None, None) and "on all the data" in failed.error
    Path("log.gz").write_bytes(packed[:-20])
    with pytest.raises(AgentError, match=r"cannot read log\.gz"):
        retry("count", model=model, **options)


@pytest.mark.parametrize(("source", "result"), [("print('None')", "None"), ("print(None)", None)])
def test_a_missing_value_is_no_answer_but_the_word_is(source, result):
    model = scripted(method=BY_PROGRAM, program=fenced(source))
    assert retry("Which?", model=model, max_attempts=1).result == result


def test_a_command_is_stopped_at_the_timeout():
    assert retry("x", run="sleep 60", timeout=0.3).exit_code == 4


@pytest.mark.parametrize(
    "options",
    [
        {"run": "no-such-command-here"},
        {"check": " "},
        {"fail_rate": 1.5},
        {"max_attempts": 0},
        {"require": "examples"},
        {"require": "computed"},
    ],
)
def test_a_wrong_argument_raises(options):
    with pytest.raises(AgentError):
        retry("a task", model=scripted(), **options)


def test_fail_rate_is_off_by_default_and_repeatable_with_a_seed():
    assert {retry("2+2", seed=seed).attempts for seed in range(10)} == {1}
    runs = [[retry("2+2", fail_rate=0.5, seed=s).attempts for s in range(10)] for _ in range(2)]
    assert runs[0] == runs[1]
    assert len(set(runs[0])) > 1
    assert retry("2+2", fail_rate=1).status == "max_attempts"


def test_executor_just_works():
    assert create_agent_executor().invoke({"task": "2+2", "max_attempts": 5}) == {
        "task": "2+2",
        "result": "4",
        "attempts": 1,
        "status": "success",
        "error": None,
        "max_attempts": 5,
    }
    assert create_agent_executor(scripted()).invoke({"task": "Capital?"})["result"] == "Paris"


def test_a_tool_is_held_to_exact_arithmetic():
    answers = iter(["5", "4.0"])
    tool = unreliable_tool(lambda task: next(answers), fail_rate=0.5, seed=1)
    state = create_agent_executor(tool=tool).invoke({"task": "2+2", "max_attempts": 9})
    assert (state["status"], state["result"]) == ("success", "4.0")
    assert state["attempts"] > 2


def test_the_graph_checkpoints_and_starts_afresh_on_a_used_thread():
    graph = create_agent().compile(checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    assert graph.invoke({"task": "1/0"}, thread)["status"] == "failed"
    state = graph.invoke({"task": "2^70"}, thread)
    assert (state["result"], state["attempts"], state["error"]) == (str(2**70), 1, None)


def test_every_public_name_loads():
    aliases = {"Event", "Evidence", "ProfileName"}
    assert {name for name in agent.__all__ if getattr(agent, name).__name__ != name} == aliases
