import json

import pytest

from agent import AgentError, generate_script
from tests.scripted import DOUBLE, TRIPLE, fenced, scripted

TASK = "Double the number."
FAILED = '{"verdict": "failed", "reason": "it is off"}'


def generate(model, **options):
    events = []
    outcome = generate_script(TASK, model=model, on_event=events.append, **options)
    return outcome, events


def interface(*runs):
    return json.dumps({"usage": "script.py", "runs": runs})


def test_states_and_events_by_name():
    outcome, events = generate(scripted(generator=fenced(TRIPLE, DOUBLE)), examples=["2 => 4"])
    assert (outcome.result, outcome.attempts, outcome.evidence) == (DOUBLE, 2, "examples")
    moves = [(e["source"], e["event"], e["state"]) for e in events if e["type"] == "transition"]
    assert moves == [
        ("AWAITING_INPUT", "INPUT_RECEIVED", "REQUIREMENTS_EVALUATION"),
        ("REQUIREMENTS_EVALUATION", "REQUIREMENTS_EVALUATED", "SCRIPT_GENERATION"),
        ("SCRIPT_GENERATION", "SCRIPT_GENERATED", "SOLUTION_VERIFICATION"),
        ("SOLUTION_VERIFICATION", "SOLUTION_REJECTED", "REQUIREMENTS_REVISION"),
        ("REQUIREMENTS_REVISION", "REQUIREMENTS_REWRITTEN", "SCRIPT_GENERATION"),
        ("SCRIPT_GENERATION", "SCRIPT_GENERATED", "SOLUTION_VERIFICATION"),
        ("SOLUTION_VERIFICATION", "SOLUTION_VERIFIED", "SUCCESSFUL_COMPLETION"),
    ]


def test_the_rewrite_and_the_failure_reach_the_generator_but_not_the_verifier():
    model = scripted(generator=fenced(TRIPLE, DOUBLE))
    outcome, _ = generate(model, examples=["2 => 4"], max_attempts=2)
    prompts = model.script.prompts
    assert outcome.status == "success"  # the last attempt is verified like any other
    assert "printed '6', expected '4'" in prompts["rewriter"][0]
    assert all(text in prompts["generator"][1] for text in (TASK, "REWRITTEN", "expected '4'"))
    [judged] = prompts["judge"]  # the failed script was never shown to it
    assert TASK in judged
    assert "REWRITTEN" not in judged


def test_rejected_requirements_end_with_the_reason():
    model = scripted(evaluator='{"verdict": "vague", "reason": "No input is named."}')
    outcome, events = generate(model)
    assert (outcome.status, outcome.exit_code) == ("rejected", 5)
    assert "No input is named" in outcome.error
    assert events[-2]["state"] == "INVALID_REQUIREMENTS"
    assert not model.script.prompts["generator"]


def test_without_examples_the_derived_runs_are_shown_to_the_user_and_the_judge():
    model = scripted()
    outcome, events = generate(model)
    assert outcome.evidence == "judged"
    runs = [(e["command"], e["stdout"]) for e in events if e["type"] == "run"]
    assert runs == [("python script.py 4", "8\n"), ("python script.py 21", "42\n")]
    assert "python script.py 21\n42" in model.script.prompts["judge"][0]
    assert "Usage: script.py N" in model.script.prompts["generator"][0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def main(n): print(n)", "printed nothing"),
        ("print('Usage: script.py N')", "for every input"),
        ("import sys\nprint(len(sys.argv))", "for every input"),
        ("print(1 / 0)", "ZeroDivisionError"),
        ("print(1)\nexit(3)", "exited 3"),
        ("print(", "syntax error"),
        ("import numpy\nprint(numpy)", "numpy is not in the standard library"),
        ("while True: print('y' * 999)", "printed more than"),
    ],
)
def test_an_approving_model_cannot_pass_an_unclean_run(source, cause):
    outcome, _ = generate(scripted(generator=fenced(source)), max_attempts=1)
    assert (outcome.status, outcome.result) == ("max_attempts", None)
    assert cause in outcome.error


def test_an_error_line_from_the_input_is_a_result():
    runs = interface({"args": "", "stdin": "ERROR a\n"}, {"args": "", "stdin": "ERROR b\n"})
    outcome, _ = generate(scripted(interface=runs, generator=fenced("print(input())")))
    assert outcome.status == "success"


def test_changing_a_file_is_a_clean_run():
    runs = interface({"args": "/data/a", "files": [{"name": "/data/a", "text": "x"}]})
    source = "import os, sys\nos.path.exists('b') or os.rename(sys.argv[1], 'b')"
    outcome, events = generate(scripted(interface=runs, generator=fenced(source)))
    assert outcome.status == "success"
    [run] = [e for e in events if e["type"] == "run"]
    assert run["changed_files"] == {"data/a": None, "b": "x", "data/": ""}


def test_derived_runs_are_replaced_only_when_no_script_gets_through_any():
    bad, half, good = (interface({"args": a}, {"args": b}) for a, b in ("xy", "1y", "12"))
    assert generate(scripted(interface=[bad, good]))[0].attempts == 3
    assert "no progress" in generate(scripted(interface=[half, good]))[0].error


@pytest.mark.parametrize("verdict", [FAILED, "this would pass, but… failed", "", '{"ok": true}'])
def test_the_judge_can_reject_and_an_unreadable_verdict_is_no_pass(verdict):
    outcome, _ = generate(scripted(judge=verdict), max_attempts=1)
    assert (outcome.status, outcome.candidate) == ("max_attempts", DOUBLE)


def test_a_forgotten_import_is_added_and_the_mended_script_is_what_ran():
    source = '#!/usr/bin/env python3\n"""Doc."""\nprint(int(sys.argv[1]) * 2)\n'
    outcome, _ = generate(scripted(generator=fenced(source)), examples=["2 => 4"])
    assert outcome.result == source.replace("print", "import sys\nprint")


def test_a_small_model_needs_agreement_and_is_asked_for_no_opinion():
    also_double = "import sys\nprint(2 * min(int(sys.argv[1]), 99))\n"
    model = scripted(generator=fenced(also_double, also_double, "print(", DOUBLE))
    outcome, _ = generate(model, profile="small")
    assert outcome.evidence == "agreement"
    assert outcome.result == DOUBLE  # the shorter of the two
    assert not model.script.prompts["judge"]


@pytest.mark.parametrize("outputs", [("above", "below"), ("m", "ft"), ("", ".0")])
def test_agreement_is_on_the_whole_output(outputs):
    sources = (f"print(sys.argv[1] + {label!r})" for label in outputs)
    model = scripted(generator=fenced(*sources, "f("))
    assert "disagree" in generate(model, profile="small", max_attempts=1)[0].error


LINES = [{"args": "", "stdin": "ok a\n"}, {"args": "", "stdin": "ok b\n"}]
FOLDERS = [{"args": n, "files": [{"name": f"{n}/{t}", "text": t} for t in "xy"]} for n in "de"]


@pytest.mark.parametrize("profile", ["small", "strong"])
@pytest.mark.parametrize(
    ("source", "runs"),
    [
        ("print(*[line for line in sys.stdin if 'FATAL' in line], end='')", LINES),
        ("print('valid' if '@' in sys.argv[1] else 'invalid')", [{"args": "a"}, {"args": "b"}]),
        ("exit(int(sys.argv[1]) % 2)", [{"args": "4"}, {"args": "21"}]),
        ("print('Error:', input())", LINES),
        ("print('[INFO]', input(), '[web1]')", LINES),
        (
            "texts = [p.read_text() for p in Path(sys.argv[1]).iterdir()]\n"
            "if len(set(texts)) < len(texts): print('duplicates')",
            FOLDERS,
        ),
        ("from http.client import responses\nprint(len(responses), input())  # socket()", LINES),
        (
            "try: import ujson as j\nexcept ImportError: import json as j\nprint(j.dumps(input()))",
            LINES,
        ),
        ("print('hello')", [{"args": ""}]),
    ],
)
def test_no_wording_rejects_a_right_script(source, runs, profile):
    model = scripted(interface=interface(*runs), generator=fenced(source))
    assert generate(model, profile=profile, max_attempts=1)[0].error is None


def test_a_strong_models_first_right_script_costs_two_calls():
    assert generate(scripted(), examples=["2 => 4"])[0].usage.model_calls == 2


def test_a_repeated_script_is_not_judged_again_and_the_run_ends_early():
    model = scripted(generator=fenced(DOUBLE, DOUBLE + "# again"), judge=FAILED)
    outcome, events = generate(model, examples=["2 => 4"], max_attempts=9)
    assert (outcome.status, outcome.attempts, len(model.script.prompts["judge"])) == (
        "failed",
        3,
        1,
    )
    assert "no progress" in outcome.error and "it is off" in outcome.error
    assert events[-2]["state"] == "NO_PROGRESS"


def test_lines_that_no_check_ran_are_named():
    source = 'def f(n):\n    """Doc."""\n    if n < 0:\n        return 0\n    return (\n  n * 2)'
    source += "\nif __name__ == '__main__':\n    print(f(int(input())))"
    model, test = scripted(generator=fenced(source)), "assert f(2) == 4"
    assert generate(model, test=test)[0].details["uncovered_lines"] == [4, 8]
    outcome, events = generate(model, test=test, check="echo 2 | python script.py | grep 4")
    assert outcome.details["uncovered_lines"] == [4]
    assert "no check ran line 4" in [each.get("message") for each in events]


def test_a_tie_is_no_agreement_until_a_later_attempt_breaks_it():
    tied = (TRIPLE, TRIPLE, DOUBLE, DOUBLE)
    outcome, _ = generate(scripted(generator=fenced(*tied)), profile="small", max_attempts=1)
    assert "disagree" in outcome.error
    outcome, _ = generate(
        scripted(generator=fenced(*tied, DOUBLE, DOUBLE, DOUBLE, "f(")), profile="small"
    )
    assert (outcome.result, outcome.attempts) == (DOUBLE, 2)


def test_random_output_cannot_be_compared_so_it_is_judged():
    replies = {"generator": fenced("import secrets\nprint(secrets.token_hex())")}
    assert generate(scripted(**replies), profile="small")[0].evidence == "judged"
    outcome, _ = generate(scripted(**replies), require="agreement", max_attempts=1)
    assert outcome.status == "max_attempts"


def test_a_script_that_needs_the_network_passes_only_as_reviewed():
    replies = {"generator": fenced("import socket\nsocket.socket()")}
    assert "--require reviewed" in generate(scripted(**replies))[0].error
    assert generate(scripted(**replies), require="reviewed")[0].evidence == "reviewed"
    buggy = scripted(generator=fenced("import socket\n1 / 0"))
    assert generate(buggy, require="reviewed", max_attempts=1)[0].status == "max_attempts"


@pytest.mark.parametrize("level", ["examples", "computed"])
def test_evidence_that_is_out_of_reach_is_refused_at_once(level):
    with pytest.raises(AgentError, match="--require examples"):
        generate(scripted(), require=level)


def test_the_candidate_is_the_best_and_not_the_last():
    half_right = "print(4)\n"
    model = scripted(generator=fenced(half_right, TRIPLE))
    outcome, _ = generate(model, examples=["2 => 4", "3 => 6"], max_attempts=2)
    assert outcome.candidate == half_right
