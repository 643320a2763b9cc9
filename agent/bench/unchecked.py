"""What agentsm is compared with on tables: its own prompt, one greedy reply, and no check."""

from agent.bench.tasks import Question
from agent.core.context import Context
from agent.core.protocols import Request
from agent.core.structured_output import before_the_request
from agent.core.text import words_of
from agent.data.reading import Reading
from agent.data.sources import sources_of_files
from agent.data.tables.database import Database
from agent.data.tables.layout import plain_layout
from agent.machines.generate.drafting.queries import TableJob
from agent.machines.shared.queries.query import parse
from agent.machines.shared.queries.running import run_queries
from agent.machines.shared.queries.sampling import Query, prompt_for, sql_in
from agent.machines.shared.scripts.examples import read_example


def unchecked_reply(question: Question, context: Context) -> str:
    """A query's rows, or for a job its script. Empty if the query does not run."""
    examples = [read_example(each, "an example") for each in question.examples]
    job = TableJob.of(question.text, examples, context, Reading()) if examples else None
    if examples and not job:
        return ""
    sources = sources_of_files(question.files)
    database = job.database if job else Database([sources], Reading(), words_of(question.text))
    expected = job.expected(1) if job else None
    messages = prompt_for(context, database, question.text, batch=1, expected=expected)
    request = Request(messages, stop="\n```", constant=before_the_request(messages))
    sql = sql_in(context.model.complete(request)[0].text)
    [result] = run_queries(context.runs, database, [sql], most=None)
    if result.error or not (tree := parse(sql)):
        return ""
    if job:
        return job.candidate(Query(sql, None, tree, result), context)["source"]
    return plain_layout(result.columns, result.count, [""] * len(result.columns)).text(result.rows)
