"""`agentsm mcp`."""

from importlib.util import find_spec

from agent.cli import options, workflows
from agent.cli.ui.display import Display
from agent.core.errors import UsageError, how_to_install


@options.shared("judge_model debug", options.RUN, first="workflow model base_url max")
def mcp(flags: options.Flags, workflow: workflows.Workflows = None) -> None:
    """Offer verify, generate, retry, select and your workflows as MCP tools on stdio.

    agentsm mcp --max 3 --no-log
    agentsm mcp --workflow refund_desk.py
    """
    if not find_spec("mcp"):
        raise UsageError(f"agentsm mcp needs an extra; {how_to_install('mcp')}")
    import asyncio

    from agent.runtime.case_worker import CaseWorker
    from agent.runtime.runner import Runner
    from agent.server.mcp import serve_tools
    from agent.server.pool import RunPool

    first, served = Runner(flags.settings), workflows.load(workflow, flags)
    pool = RunPool(first.settings, flags.local, RunPool.default_size(first))
    asyncio.run(serve_tools(pool, served, CaseWorker(served, None, Display(quiet=True))))
