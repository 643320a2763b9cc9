"""`agentsm mcp`."""

from importlib.util import find_spec

from agent.cli import options
from agent.core.errors import UsageError, how_to_install


@options.shared("judge_model debug", options.RUN, first="model base_url max")
def mcp(flags: options.Flags) -> None:
    """Offer verify, generate, retry and select to a coding agent, as MCP tools on stdio.

    agentsm mcp
    agentsm mcp --max 3 --no-log
    """
    if not find_spec("mcp"):
        raise UsageError(f"agentsm mcp needs an extra; {how_to_install('mcp')}")
    import asyncio

    from agent.runtime.runner import Runner
    from agent.server.mcp import serve_tools
    from agent.server.pool import RunPool

    first = Runner(flags.settings)
    asyncio.run(serve_tools(RunPool(first.settings, flags.local, RunPool.default_size(first))))
