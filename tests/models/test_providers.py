"""What every provider must do, through its real client package."""

import json

import pytest
from langchain_openai import ChatOpenAI

from agent import retry
from agent.core.local_options import LocalOptions
from agent.machines.npc.options import NpcOptions
from tests.models.providers import ENDINGS, TOO_LONG, Provider
from tests.scripted import perform

TASK = "Capital of France?"
# Each provider's API, model, and the variable that holds its URL.
PROVIDERS = {
    "openai": ("chat", "openai:gpt-4o", "OPENAI_BASE_URL"),
    "responses": ("responses", None, "OPENAI_BASE_URL"),
    "azure": ("chat", "azure_openai:gpt-4o", "AZURE_OPENAI_ENDPOINT"),
    "anthropic": ("anthropic", "anthropic:claude-haiku-4-5", "ANTHROPIC_BASE_URL"),
    "gemini": ("gemini", "google_genai:gemini-2.5-flash", "GOOGLE_GEMINI_BASE_URL"),
    "ollama": ("ollama", "ollama:big", "OLLAMA_HOST"),
}

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def only(*names):
    return pytest.mark.parametrize("provider", names, indirect=True)


@pytest.fixture(params=PROVIDERS)
def provider(request, monkeypatch):
    api, name, variable = PROVIDERS[request.param]
    with Provider(api) as mock:
        for each in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC", "GOOGLE"):
            monkeypatch.setenv(f"{each}_API_KEY", "a-secret-key")
        for each in ("ANTHROPIC_API_URL", "GOOGLE_GENAI_USE_VERTEXAI"):
            monkeypatch.delenv(each, raising=False)
        monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv(variable, mock.origin)
        mock.model = name or ChatOpenAI(model="gpt-4o", use_responses_api=True, max_retries=0)
        yield mock


def test_the_schema_the_cap_and_the_seed_are_sent_and_usage_is_counted(provider):
    outcome = retry(TASK, model=provider.model, max_tokens=1000, seed=1)
    assert (outcome.result, outcome.usage.total_tokens) == ("Paris", 45), outcome.error
    method, text, verdict = provider.seen
    assert "method" in method.schema["properties"] and "verdict" in verdict.schema["properties"]
    assert not text.schema and [each.cap for each in provider.seen] == [1000, 985, 970]
    assert (text.seed is not None) == (provider.api in ("chat", "gemini", "ollama"))
    if provider.api in ("chat", "responses"):
        assert "'strict': True" in str(method.body)


def test_the_cap_is_never_above_the_models_own(provider):
    assert retry(TASK, model=provider.model, max_tokens=10**7).result == "Paris"
    assert provider.api == "ollama" or max(each.cap for each in provider.seen) < 10**5


@pytest.mark.parametrize("streams", [False, True])
def test_a_whole_reply_is_used_and_one_that_is_cut_off_or_refused_is_not(provider, streams):
    def talk():
        model = {"model" if isinstance(provider.model, str) else "model_object": provider.model}
        local = LocalOptions().having(NpcOptions, streams=streams)
        return perform("npc", {"text": "How are you?"}, local=local, max=1, **model)

    assert talk().result == "I am well. And you?" and len(provider.seen) == 1
    _, provider.ending, refused = ENDINGS[provider.api]
    assert talk().error == "it was cut off"
    provider.ending = refused
    assert not refused or "refused" in talk().error


def test_too_long_an_input_gets_both_numbers(provider):
    provider.failures = [(400, TOO_LONG[provider.api])] * 3
    assert all(
        part in retry(TASK, model=provider.model).error for part in ("too long", "9000", "4096")
    )


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_failure_is_retried_by_us_alone(provider, waits, status):
    provider.failures = [(status, "busy")] * 2
    assert retry(TASK, model=provider.model).result == "Paris" and waits == [0.5, 1]


def test_a_bad_key_is_named_once_and_not_shown(provider):
    provider.failures = [(401, "a-secret-key is wrong")] * 2
    outcome = retry(TASK, model=provider.model)
    assert (outcome.exit_code, len(provider.seen)) == (3, 1)
    assert "key" in outcome.error and "401" in outcome.error and "a-secret" not in outcome.error


def test_a_refused_schema_is_dropped_for_the_run(provider):
    provider.failures = [(400, "This model does not support json_schema")]
    assert retry(TASK, model=provider.model).result == "Paris"
    assert [bool(each.schema) for each in provider.seen] == [True, False, False, False]


@only("anthropic")
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("name", ["sonnet-5-5", "fable-5-2", "mythos-5-2", "sonnet-5-6-20270101"])
def test_a_model_whose_client_refuses_a_temperature_does_without(provider, name, streams):
    model, local = f"anthropic:claude-{name}", LocalOptions().having(NpcOptions, streams=streams)
    assert perform("npc", {"text": "How are you?"}, local=local, model=model).status == "success"
    assert [each.body.get("stream", False) for each in provider.seen] == [streams]
    assert retry(TASK, model=model).result == "Paris"
    assert not any("temperature" in each.body for each in provider.seen)


@only("anthropic")
@pytest.mark.parametrize(
    "message",
    [
        "Schemas contains too many parameters with union types (17 parameters with type arrays or "
        "anyOf). Reduce the number of nullable or union-typed parameters (limit: 16).",
        "Schema is too complex for compilation.",
        "The compiled grammar is too large. Simplify your tool schemas or use fewer strict tools.",
    ],
)
def test_a_schema_past_the_providers_limits_is_asked_for_and_checked(provider, message):
    provider.refusal = lambda seen: str(seen.schema).count("anyOf") > 16 and message
    answer = dict.fromkeys("abcdefghijklmnopq", "Ann")
    provider.set(json=[json.dumps(answer | {"q": "Bob"}), json.dumps(answer)])
    outcome = retry("Extract", input="Ann", schema=", ".join(answer), model=provider.model)
    assert (outcome.details["data"], outcome.attempts) == (answer, 2)


@pytest.mark.parametrize("named", [{}, {"properties": {"tea": {"type": "integer"}}}])
def test_a_map_is_never_closed(provider, named):
    prices = {"type": "object", "additionalProperties": {"type": "integer"}} | named
    provider.set(json=json.dumps(answer := {"prices": {"tea": 3, "cake": 4}}))
    schema = {"type": "object", "properties": {"prices": prices}}
    outcome = retry("Extract", input="tea 3\ncake 4", schema=schema, model=provider.model)
    assert outcome.details["data"] == answer
    [seen] = provider.seen
    if provider.api == "anthropic":
        assert not seen.schema
    else:
        assert seen.schema["properties"]["prices"]["anyOf"][0].get("additionalProperties", True)


@only("openai", "responses")
@pytest.mark.parametrize(
    "schema",
    [
        "order int, total float, customer, mood: happy|angry",
        "[due date, tags str[], gist inferred, paid bool!]",
        {"properties": {"size": {"enum": [1, "big"]}}},
    ],
)
def test_our_schemas_are_strict_for_openai(provider, schema):
    retry("Extract", input="Ann", schema=schema, model=provider.model, max_attempts=1)
    [seen] = provider.seen
    assert "'strict': True" in str(seen.body) and "x-inferred" not in str(seen.schema)
    assert all("'type'" in each.split("}")[0] for each in str(seen.schema).split("'enum'")[1:])


def test_a_streams_usage_is_counted_once(provider):
    model = {"model" if isinstance(provider.model, str) else "model_object": provider.model}
    outcome = perform(
        "npc",
        {"text": "How are you?"},
        local=LocalOptions().having(NpcOptions, streams=True),
        **model,
    )
    assert (outcome.usage.input_tokens, outcome.usage.output_tokens) == (10, 5)
